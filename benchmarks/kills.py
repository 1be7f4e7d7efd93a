"""Kill a scripted reviewer at random moments, and check that nothing acknowledged is lost.

    kills.py [KILLS [SEED]]

A child process presses keys on the review screen's state machine, with no terminal, and reports
what the screen holds after each. It gets SIGKILL, and the session is opened again. Prints JSON,
and exits 1 on any loss.
"""

import json
import os
import random
import select
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blindpane.core.base.files import to_toml
from blindpane.core.review.protocol import OpenCase, Review
from blindpane.core.storage.events import ClaimFinding, Event
from blindpane.core.storage.folder import Study
from blindpane.tui.screens.review import ReviewController
from blindpane.tui.screens.review_page import ReviewPage

LONGEST_WAIT_SECONDS = 0.05
# The share of waits that run from the process's start. The others run from its first key.
FROM_START = 0.2
CASES = 200
NOTE = 'é "日\\'
FINDING = ClaimFinding(claim="state", finding="verified", cites=("E1",), note=NOTE)
CASE = {
    "task": "Refund the order.",
    "claims": [{"id": "state", "kind": "state", "text": "The order is refunded."}],
    "evidence": [{"id": "E1", "kind": "readback", "text": "refunded"}],
    "report": {"text": "Done."},
}
KEYS = ["v", " ", "n", *NOTE, "enter", "L", "a", "enter"]
LOCK = KEYS.index("L")


def _new_study(root: Path) -> Study:
    (root / "cases").mkdir(parents=True)
    for number in range(CASES):
        (root / "cases" / f"c{number}.toml").write_text(to_toml(CASE), encoding="utf-8")
    return Study(root)


def _keys_in(case: OpenCase) -> int:
    """How many of KEYS a case shows the effect of."""
    claim = case.draft.of("state")
    if case.compared:
        return len(KEYS)
    if case.locked:
        return LOCK + 1 + bool(claim.says)
    if claim.note == NOTE and not case.draft.typing:
        return LOCK
    return bool(claim.finding) + len(claim.cites) + bool(case.draft.typing) + len(claim.note)


def _review(study: Study, pipe: int) -> None:
    controller = ReviewController([Review(study, "script", kind="scripted")])
    while isinstance(page := controller.page, ReviewPage):
        for number in range(_keys_in(page.case), len(KEYS)):
            controller.press(KEYS[number])
            link = page.case.locked.sha256 if page.case.locked else ""
            os.write(pipe, json.dumps([page.case.case_id, number + 1, link]).encode() + b"\n")


def _run_and_kill(study: Study, chance: random.Random) -> list[Any]:
    """What the child acknowledged: a case, the number of keys done in it, and its lock's link."""
    source, pipe = os.pipe()
    if not (child := os.fork()):
        try:
            _review(study, pipe)
            signal.pause()
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    os.close(pipe)
    if chance.random() > FROM_START:
        select.select([source], [], [], 60)
    time.sleep(chance.uniform(0, LONGEST_WAIT_SECONDS))
    os.kill(child, signal.SIGKILL)
    if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
        raise SystemExit("the reviewer failed before it was killed")
    with os.fdopen(source) as lines:
        return [json.loads(line) for line in lines]


def _losses(review: Review, earlier: list[Event], acknowledged: list[Any]) -> Iterator[str]:
    if review.writer.events[: len(earlier)] != earlier:
        yield "an earlier event changed"
    for case_id, locks in review.history.locks.items():
        if [lock.findings for lock in locks] != [(FINDING,)]:
            yield f"{case_id}: not one lock with the findings that were typed"
    for case_id, keys, link in {entry[0]: entry for entry in acknowledged}.values():
        case = review.open(case_id)
        if _keys_in(case) < keys or (link and link != (case.locked and case.locked.sha256)):
            yield f"{case_id}: {keys} keys were acknowledged, and {_keys_in(case)} are kept"


def measure(folder: Path, kills: int, seed: int) -> dict[str, Any]:
    chance = random.Random(seed)
    tally: Counter[str] = Counter()
    losses: list[str] = []
    study: Study | None = None
    earlier: list[Event] = []
    for number in range(kills):
        if study is None or len(earlier) > CASES:
            study, earlier = _new_study(folder / str(number)), []
        acknowledged = _run_and_kill(study, chance)
        with Review(study, "script", kind="scripted") as review:
            losses += _losses(review, earlier, acknowledged)
            losses += [notice for notice in review.notices if "drafts" in notice]
            earlier = review.writer.events
        done = [keys for _, keys, _ in acknowledged]
        tally["keys_acknowledged"] += len(done)
        tally["locks_acknowledged"] += done.count(LOCK + 1)
        tally["killed_while_starting"] += not done
        tally["killed_while_locking"] += done[-1:] == [LOCK]
    return {"kills": kills, "seed": seed, **tally, "losses": losses}


def main(kills: int = 1000, seed: int = 1) -> None:
    with tempfile.TemporaryDirectory() as folder:
        result = measure(Path(folder), kills, seed)
    print(json.dumps(result))
    sys.exit(bool(result["losses"]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
