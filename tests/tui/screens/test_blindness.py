import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from screens import press, text_of
from studies import make_study, write_case

from blindpane.core.results.exports import export
from blindpane.core.review.protocol import Review
from blindpane.core.storage.folder import Study
from blindpane.tui.screens.review import ReviewController

MARKER = "zqxsecret"
# Every printable key but the lock.
KEYS = [chr(code) for code in range(32, 127) if chr(code) != "L"]
NAMED = ["<enter>", "<tab>", "<escape>", "<pagedown>", "<backspace>", "<up>"]


def planted(root):
    make_study(root, 0)
    report = {
        "text": f"{MARKER} text",
        "finish": MARKER,
        "producer": MARKER,
        "harness": MARKER,
        "narration": [{"after": "E1", "speaker": MARKER, "text": MARKER}],
    }
    origin = dict.fromkeys(("format", "file", "sha256", "place"), MARKER)
    hidden = {"tags": {MARKER: MARKER}, "cluster": MARKER, "twin": MARKER, "origin": origin}
    for number in range(2):
        write_case(root, f"{MARKER}-{number}", report=report, **hidden)
    write_case(root, f"{MARKER}-bad", report={MARKER: MARKER})
    key = f'[{MARKER}-0]\nstate = {{finding = "verified", grounds = "{MARKER}"}}'
    (root / "key.toml").write_text(key, encoding="utf-8")
    return Study(root)


@given(st.lists(st.sampled_from(KEYS + NAMED * 4), min_size=10, max_size=60), st.booleans())
def test_no_planted_marker_reaches_any_output_before_the_lock(keys, wide):
    with tempfile.TemporaryDirectory() as folder, Review(planted(Path(folder)), "ana") as review:
        controller = ReviewController([review])
        controller.resize(*((160, 50) if wide else (80, 24)))
        outputs = [text_of(controller)]
        for key in keys:
            outputs += [press(controller, key), str(controller.copied), str(controller.summary())]
        outputs += [p.read_text("utf-8") for p in review.study.sessions_dir.glob("*.draft")]
        assert MARKER not in "".join(outputs)


def test_the_markers_are_there_to_be_leaked(tmp_path, sit):
    planted(tmp_path).case_path(f"{MARKER}-bad").unlink()
    assert all(MARKER not in row["blind"] for row in export(Study(tmp_path), "views"))
    controller = sit(tmp_path)
    assert "No match" in press(controller, f"/{MARKER}", "<enter>")
    assert MARKER in press(controller, " v2 vL")
