"""The baseline for a report: parse every TOML file of a study, and keep nothing."""

import sys
from pathlib import Path

import rtoml

if __name__ == "__main__":
    for path in Path(sys.argv[1]).rglob("*.toml"):
        rtoml.loads(path.read_text(encoding="utf-8"))
