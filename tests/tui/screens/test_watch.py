import shlex
import sys

import pytest
from long_run import write_long_run
from screens import press, text_of
from studies import REPORT, findings, make_study, work
from terminal import BLINDPANE, Terminal

from blindpane.core.judges.progress import Progress
from blindpane.core.results.exports import export
from blindpane.core.storage.events import Lock
from blindpane.core.storage.folder import Study
from blindpane.tui.screens.watch import WatchController

# Answers the first case at once, and every later one when the file `go` exists.
PROGRAM = """
import json, os, pathlib, sys, time
request = json.load(open(os.environ["BLINDPANE_REQUEST"]))
first, go = (pathlib.Path(sys.argv[1], name) for name in ("first", "go"))
while first.exists() and first.read_text() != request["case"] and not go.exists():
    time.sleep(0.05)
first.write_text(request["case"])
ids = [claim["id"] for claim in request["claims"]]
found = [{"claim": i, "finding": "contradicted", "cites": ["E2"], "note": ""} for i in ids]
said = [{"claim": i, "says": "asserts", "second_opinion": "contradicted"} for i in ids]
answer = {"findings": found} if request["stage"] == "findings" else {"comparisons": said}
print(json.dumps({"case": request["case"], **answer}))
"""


def test_watching_shows_the_work_and_marks_it_seen(tmp_path):
    study = make_study(tmp_path / "study", 2)
    command = shlex.join([sys.executable, "-c", PROGRAM, str(tmp_path)])
    options = ("--as", "bot", "--command", command, "--watch-as", "ana")
    with Terminal(*BLINDPANE, "review", study.root, *options, size=(120, 40)) as terminal:
        for words in ("1 of 2 done", "FALSE CLAIM", REPORT, "Tokens: unknown"):
            terminal.wait_for(words)
        (tmp_path / "go").touch()
        assert terminal.wait_for_exit() == 0
    shown = export(study, "findings")[0]["case"]
    work(study, "ana", {shown: "vv"})
    assert [row["blind"] for row in export(study, "findings")] == [False] * 2 + [True] * 4


def test_holding_keeps_a_case_on_screen_while_the_counts_move(tmp_path):
    study, seen = make_study(tmp_path), []
    controller = WatchController("bot", seen.append)
    lock = Lock(case="c0", view="", seconds=0, findings=findings("vv"))
    for number in range(2):
        view = study.view(f"c{number}")
        controller.note(
            Progress(done=number + 1, total=3, condition="default", view=view, lock=lock)
        )
        controller.tick()
        press(controller, " " * (not number))
    assert f"2 of 3 done · {study.alias('c0')}" in text_of(controller)
    assert [view.alias for view in seen] == [study.alias("c0")]


@pytest.mark.parametrize("marked", [["default"], []])
def test_a_watched_report_has_marks_where_the_study_shows_them(tmp_path, marked):
    study = Study(write_long_run(tmp_path))
    controller = WatchController("bot", lambda _: None, marked=marked)
    controller.resize(120, 40)
    lock = Lock(case="long", view="", seconds=0, findings=findings("vv"))
    view, report = study.view("long"), study.case("long").report
    controller.note(
        Progress(done=1, total=1, condition="default", view=view, lock=lock, report=report)
    )
    controller.tick()
    assert ("conflicts: pytest" in text_of(controller)) == bool(marked)
