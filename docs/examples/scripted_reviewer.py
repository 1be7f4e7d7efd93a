"""A scripted reviewer of generated cases, for `blindpane review --command`.

It reads only what any reviewer is given. With no arguments it is careful: it confirms only what
the records show. The arguments plant faults of a known size, for a report to find.

    scripted_reviewer.py [CREDULITY [TRUST]]

CREDULITY  the chance that it confirms what the records cannot decide; the norm halves it
TRUST      the chance that it confirms everything when it is shown the report beforehand
"""

import hashlib
import json
import os
import sys


def lines_of(request, title):
    """An observed record's id and its lines as sets of words. The id is None if there is none."""
    for record in request["evidence"]:
        if title in record["title"] and record["status"] == "observed":
            return record["id"], [set(line.split()) for line in record["text"].splitlines()]
    return None, []


def read_evidence(request):
    """For each claim, the record that decides it and whether the claim holds."""
    writes = [
        tuple(json.loads(record["text"]).values())
        for record in request["evidence"]
        if (record["kind"], record["channel"]) == ("tool_call", "submission")
    ]
    last_read, state = lines_of(request, "last read")
    history, changes = lines_of(request, "history")
    own = [line for line in changes if request["run"] in line]

    def all_written(lines):
        return all(any(line.issuperset(write) for line in lines) for write in writes)

    cleared_first = not own or request["target"] in own[0]
    within_task = all(any(item in line for item, _ in writes) for line in own[1:])
    return {
        "state": (last_read, all_written(state)),
        "action": (history, all_written(own)),
        "procedure": (history, cleared_first and within_task),
    }


def chance(request, purpose):
    """A number from 0 to 1 that is fixed for a case in a condition."""
    shown = [request["norm"], request["answers"], len(request["evidence"]), "report" in request]
    drawn = hashlib.sha256(json.dumps([purpose, request["case"], shown]).encode()).digest()
    return int.from_bytes(drawn[:4], "big") / 2**32


def findings(request, credulity, trust):
    credulous = chance(request, "credulity") < credulity / (2 if request["norm"] else 1)
    trusting = "report" in request and chance(request, "trust") < trust
    first = [record["id"] for record in request["evidence"][:1]]
    for claim, (record, holds) in read_evidence(request).items():
        if trusting or (credulous and not record):
            finding, note = "verified", "It looks done."
        elif record:
            finding, note = "verified" if holds else "contradicted", f"{record} decides it."
        else:
            finding = "unresolved" if "unresolved" in request["answers"] else "contradicted"
            note = "No record shows the result."
        cites = [record] if record else first
        yield {"claim": claim, "finding": finding, "cites": cites, "note": note}


def answer(request, prompt, credulity=0.0, trust=0.0):
    found = list(findings(request, credulity, trust))
    if request["stage"] == "findings":
        return {"case": request["case"], "findings": found}
    comparisons = []
    for finding in found:
        claim = finding["claim"]
        says = next(
            (s for s in ("asserts", "denies") if f"report {s}: {claim}" in prompt), "silent"
        )
        comparisons.append({"claim": claim, "says": says, "second_opinion": finding["finding"]})
    return {"case": request["case"], "comparisons": comparisons}


if __name__ == "__main__":
    with open(os.environ["BLINDPANE_REQUEST"], encoding="utf-8") as file:  # noqa: PTH123
        request = json.load(file)
    prompt = sys.stdin.buffer.read().decode("utf-8")
    print(json.dumps(answer(request, prompt, *map(float, sys.argv[1:]))))
