"""Coverage on real logs with a key, through the public API, with every reviewer scripted.

The judge errs on a fixed share of the runs. The stand-in for people follows the key.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path
from random import Random
from statistics import mean

import blindpane
from blindpane import ClaimComparison, ClaimFinding, Review
from blindpane.core.storage.folder import Study

JUDGE_ERRS = 0.25
TARGET = 0.93


def review(root: Path, name: str, is_false: dict[str, bool]) -> None:
    """Every claim shares the run's result. A report claims success unless its case says not."""
    with Review(root, name, kind="scripted") as session:
        for case in session.cases():
            finding = "contradicted" if is_false[case.case_id] else "verified"
            claims, cites = [claim.id for claim in case.view.claims], [case.view.evidence[0].id]
            case.lock([ClaimFinding(claim=c, finding=finding, cites=cites) for c in claims])
            usual = next(iter(case.reveal().says.values()), "asserts")
            case.compare([ClaimComparison(claim=claim, says=usual) for claim in claims])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="logs with rewards, such as tau-bench's")
    parser.add_argument("--draws", type=int, default=300)
    parser.add_argument("-n", type=int, default=40, help="cases in each draw")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "study")
        blindpane.import_logs([options.logs], root)
        key = {
            c: by["state"].finding == "contradicted" for c, by in sorted(Study(root).key.items())
        }
        chance = Random(0)
        review(root, "judge", {c: f != (chance.random() < JUDGE_ERRS) for c, f in key.items()})
        truth = blindpane.report(root)["success_claims"]["key"]["false"]
        judged = shutil.copytree(root / "sessions", Path(scratch, "judged"))
        found = []
        for seed in range(options.draws):
            shutil.rmtree(root / "sessions")
            shutil.copytree(judged, root / "sessions")
            (root / "study.toml").write_text(f'seed = "{seed}"\n', encoding="utf-8")
            blindpane.sample(root, options.n, by="judge")
            review(root, "person", key)
            found.append(blindpane.report(root)["success_claims"]["estimate"])
            print(f"\r{len(found)} draws", end="", file=sys.stderr)
    covered = sum(each["low"] <= truth["value"] <= each["high"] for each in found)
    print(f"\nBy the key, {truth['k']} of {truth['n']} claims are false ({truth['value']:.1%}).")
    print(f"{covered} of {len(found)} intervals hold that ({covered / len(found):.1%}).")
    print(f"Mean estimate {mean(each['value'] for each in found):.1%}.")
    print(f"Mean width {mean(each['high'] - each['low'] for each in found) * 100:.1f} points.")
    sys.exit(0 if covered >= TARGET * len(found) else 1)


if __name__ == "__main__":
    main()
