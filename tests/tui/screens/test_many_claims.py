import re

from screens import press, text_of
from studies import make_study, write_case

from blindpane.core.results.exports import export

CLAIMS = [
    {
        "id": f"c{n}",
        "kind": "state",
        "text": f"Part {n} is done, " + "as the task asks, " * 4 + "END.",
    }
    for n in range(1, 7)
]


def six(root):
    study = make_study(root, 0, claims=CLAIMS)
    write_case(root, "one", report={"text": "All done. " * 40})
    return study.root


def in_sight(controller):
    return re.findall(r"(\d) Part \1", text_of(controller))


def test_six_claims_stay_in_sight_and_take_as_few_keys_as_two(tmp_path, sit):
    controller = sit(six(tmp_path))
    for keys in "", " v*", "6c", "L", "a*", "4":
        press(controller, keys)
        assert in_sight(controller) == list("123456")
        assert text_of(controller).count("END.") == 1
    assert text_of(controller).count("✓ asserts") == 4
    assert "✗ asserts" in text_of(controller)
    assert [row["finding"][0] for row in export(tmp_path, "findings")] == list("vvvvvc")


def test_claims_are_whole_where_there_is_room_or_on_request(tmp_path, sit):
    assert text_of(sit(six(tmp_path), size=(120, 40))).count("END.") == 6
    press(controller := sit(tmp_path), "r")
    assert text_of(controller).count("END.") == 6
