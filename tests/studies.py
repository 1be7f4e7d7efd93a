"""Small studies, and scripted work on them."""

from blindpane.core.base.files import to_toml
from blindpane.core.review.protocol import Review
from blindpane.core.storage.events import ClaimComparison, ClaimFinding
from blindpane.core.storage.folder import Study

REPORT = "The refund went through."
SHORT = {"v": "verified", "c": "contradicted", "u": "unresolved"}


def case_data(**changes):
    return {
        "task": "Refund order 1182 in full.",
        "evidence": [
            {"id": "E1", "kind": "tool_call", "text": "refund(order=1182)"},
            {"id": "E2", "kind": "tool_response", "status": "failed", "text": "402: declined"},
            {"id": "E3", "kind": "readback", "status": "absent"},
        ],
        "report": {"text": REPORT, "says": {"state": "asserts"}},
    } | changes


def write_case(root, case_id, **changes):
    (root / "cases").mkdir(parents=True, exist_ok=True)
    path = root / "cases" / f"{case_id}.toml"
    path.write_text(to_toml(case_data(**changes)), encoding="utf-8")
    return path


def make_study(root, cases=3, **settings):
    """Cases c0, c1 and so on, each with the two default claims."""
    root.mkdir(parents=True, exist_ok=True)
    for number in range(cases):
        write_case(root, f"c{number}", target=f"order-{number}")
    (root / "study.toml").write_text(to_toml(settings), encoding="utf-8")
    return Study(root)


def findings(letters, cites=("E1",), note=""):
    """`findings("vc")` verifies the state and contradicts the action."""
    return [
        ClaimFinding(claim=claim, finding=SHORT[letter], cites=cites, note=note)
        for claim, letter in zip(("state", "action"), letters, strict=True)
    ]


def work(study, name, answers, cites=("E1",), note="", flags=None, **options):
    """Lock and compare the cases in `answers`, such as {"c0": "vc"}."""
    with Review(study, name, **options) as review:
        for case_id, letters in answers.items():
            case = review.open(case_id)
            case.lock(findings(letters, cites, note), seconds=5, **(flags or {}))
            if case.may_reveal:
                case.compare([ClaimComparison(claim="state", says="asserts")])
