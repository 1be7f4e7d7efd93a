"""Give the parsers changed and very long inputs, under caps on time and memory.

    fuzz.py [INPUTS [SEED [TARGET...]]]

Each target gets up to INPUTS inputs. A parser may refuse one with a message. Any other error is a
finding, and so is a broken cap. With BLINDPANE_CORPUS, real logs are changed too. Prints each
finding's place and the file that holds its input, then the counts as JSON. Exits 1 on any finding.
"""

import json
import os
import random
import sys
import tempfile
import traceback
from collections import Counter
from itertools import islice
from pathlib import Path

from fuzzing.caps import OverTime, cap_memory, capped
from fuzzing.targets import TARGETS

MOST_BYTES = 2**30
# A long input holds up to 1.5 MB.
MOST_SECONDS, MOST_SECONDS_IF_LONG = 2, 5


def _place(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    ours = [f for f in frames if {"core", "tui"} & set(Path(f.filename).parts)] or frames
    return f"{type(error).__name__} at {Path(ours[-1].filename).name}:{ours[-1].lineno}"


def _keep(given: object) -> str:
    with tempfile.NamedTemporaryFile(prefix="fuzz-", delete=False) as file:
        file.write(given if isinstance(given, bytes) else json.dumps(given).encode())
    return file.name


def main(inputs: int, seed: int, names: list[str]) -> None:
    cap_memory(MOST_BYTES)
    # Syncs would take most of the time, and no parser depends on them.
    os.fsync = lambda _: None
    tried: Counter[str] = Counter()
    findings: Counter[str] = Counter()
    for name in names or TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            for given, read in islice(TARGETS[name](Path(folder), random.Random(seed)), inputs):
                tried[name] += 1
                try:
                    with capped(MOST_SECONDS_IF_LONG if name in ("long", "many") else MOST_SECONDS):
                        read()
                except (Exception, OverTime) as error:
                    if (place := _place(error)) not in findings:
                        print(name, place, ascii(str(error)[:150]), _keep(given), flush=True)
                    findings[place] += 1
    print(json.dumps({"seed": seed, "inputs": tried, "findings": findings}))
    sys.exit(bool(findings))


if __name__ == "__main__":
    numbers = [*map(int, sys.argv[1:3])]
    main(*numbers, *(10_000, 1)[len(numbers) :], sys.argv[3:])
