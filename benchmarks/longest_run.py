"""A study of one long coding run: the longest real one, or a stand-in of the same size."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from workloads import REPORT, Workloads, texts

import blindpane

REAL = "traces/claude-code/fe5e1c67-53e7-4862-81ae-d0e013e3270b.jsonl"
# Five steps each, which makes 300 records. The real run has 297.
FILES = 30


def _steps() -> Iterator[tuple[str, dict[str, str], str]]:
    for number in range(FILES):
        path, code = f"/work/src/part_{number}.py", texts("three", number)[0][:3000]
        old = code.splitlines()[0]
        yield "write_file", {"path": path, "content": code}, f"Wrote {path}"
        yield "read_file", {"path": path}, code
        yield "bash", {"command": f"grep -n copied {path} | head -30"}, code
        yield "edit", {"path": path, "old_str": old, "new_str": "pass"}, f"Edited {path}"
        yield "bash", {"command": "pytest -q"}, f"{code[:1000]}\n{number + 1} passed in 0.41s"


def _stand_in(folder: Path) -> Path:
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Write the parts, with tests."}]
    for number, (tool, arguments, result) in enumerate(_steps()):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{number}", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": result},
        ]
    messages.append({"role": "assistant", "content": REPORT})
    (log := folder / "run.json").write_text(json.dumps({"messages": messages}), encoding="utf-8")
    return log


def longest_run(workloads: Workloads) -> tuple[str, Path]:
    """What the run is, and its study."""
    corpus, folder = os.environ.get("BLINDPANE_CORPUS"), workloads.empty()
    blindpane.import_logs([Path(corpus, REAL) if corpus else _stand_in(folder)], folder / "study")
    return "the longest real run" if corpus else "a generated long run", folder / "study"
