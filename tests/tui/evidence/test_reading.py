import json
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from screens import press, text_of
from studies import write_case

from blindpane.core.study.case import Record
from blindpane.tui.evidence.blocks import RecordBlock
from blindpane.tui.evidence.pretty import lay_out_json
from blindpane.tui.evidence.reader import Reader

NASTY = ["[/bold]", "[@click=app.quit]x[/]", "[error]", "<tag>", "\x1b]52;c;eA==\x07", "A\rB\u202e"]
PARTS = ["word ", "x" * 30, "日本語", "e\u0301", "👩\u200d👧", "\n", "\t", "  ", "y" * 2100]
TEXT = st.lists(st.sampled_from(PARTS), max_size=25).map("".join)
JSON = st.recursive(
    st.none() | st.integers() | st.text('ab"\\\n,:[]{} '),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab:"), inner),
)


def with_records(root, *texts, **changes):
    records = [{"id": f"E{n}", "kind": "readback", "text": t} for n, t in enumerate(texts, 1)]
    write_case(root, "c0", evidence=records, **changes)
    return root


@given(TEXT, st.integers(20, 70))
def test_scrolling_reaches_all_the_text_and_no_row_overflows(text, width):
    reader = Reader([RecordBlock(Record(id="E1", kind="readback", text=text), None)])
    reader.resize(width, 1, 0)
    reader.toggle()
    rows, last = [], None
    while reader.top != last:
        last = reader.top
        rows.append("".join(part for part, _ in reader.render(lambda _: ())[0]))
        reader.scroll(1)
    assert set(map(cell_len, rows)) == {width}
    assert "".join("".join(rows).split()) == "▸E1readback" + "".join(text.split())


@given(st.lists(JSON))
def test_json_layout_changes_only_white_space(value):
    text = json.dumps(value, separators=(",", ":"))
    assert re.sub(r"\s", "", lay_out_json(text)) == re.sub(r"\s", "", text)


def test_json_keeps_its_numbers_and_repeated_keys_as_written():
    text = '{"amount":1.10,"amount":1e400,"items":[1,2],"note":"%s"}' % ("too long " * 12)
    lines = ['"amount": 1.10,', '"amount": 1e400,', '"items": [1, 2],']
    assert [line.strip() for line in lay_out_json(text).splitlines()[1:4]] == lines


@pytest.mark.parametrize("text", NASTY)
def test_outside_text_stays_text_everywhere(tmp_path, sit, text):
    claims = [{"id": text, "kind": "state", "text": text}]
    record = {"id": text, "kind": "readback", "title": text, "target": text, "text": text}
    report = {"text": text, "producer": text, "narration": [{"speaker": text, "text": text}]}
    write_case(tmp_path, "c0", task=text, claims=claims, evidence=[record], report=report)
    controller = sit(tmp_path, (140, 40))
    screens = (
        press(controller, "L")
        + press(controller, "y")
        + press(controller, " vL")
        + press(controller, "r")
    )
    assert not {"Cc", "Cf"} & set(map(unicodedata.category, screens.replace("\n", "")))
    assert screens.count(text if text.isprintable() else "␛" if "\x1b" in text else "A␍B") > 10


def test_long_records_fold_and_search_finds_what_is_folded(tmp_path, sit):
    long = "\n".join(f"line {n}" for n in range(500))
    controller = sit(with_records(tmp_path, long, "x" * 2_000_000 + " needle", '{"k":{"deep":1}}'))
    assert "500 lines in all" in text_of(controller)
    assert "line 377" in press(controller, "/LINE 377", "<enter>")
    assert "needle" in press(controller, "/needle", "<enter>")
    assert "▸ E3" in press(controller, '/"deep":1', "<enter>")
    assert "▸ E1" in press(controller, "g")


def test_f_goes_to_failed_and_absent_records(tmp_path, sit):
    write_case(tmp_path, "c0")
    controller = sit(tmp_path)
    assert [re.search(r"▸ (E\d)", press(controller, "f"))[1] for _ in range(3)] == [
        "E2",
        "E3",
        "E2",
    ]


def test_a_diff_is_coloured(tmp_path, sit):
    controller = sit(with_records(tmp_path, "@@ -1 +1 @@\n-old\n+new"))
    assert {("-old", "red"), ("+new", "green")} <= {
        span for row in controller.rows() for span in row
    }


@pytest.mark.parametrize("size", [(1, 1), (30, 9), (80, 24), (250, 70)])
def test_every_size_draws_whole_rows_with_many_claims(tmp_path, sit, size):
    claims = [{"id": f"k{n}", "kind": "state", "text": "請求書 " * 9} for n in range(12)]
    controller = sit(with_records(tmp_path, "語" * 900, claims=claims, report={}), size)
    for keys in ("", "9 n" + "note " * 80, "<enter>", "OG", "<pageup>", "?", "G"):
        lines = press(controller, keys).split("\n")
        assert (len(lines), set(map(cell_len, lines))) == (controller.height, {controller.width})
