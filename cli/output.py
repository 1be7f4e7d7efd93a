"""Printing. Data goes to standard output, progress and messages to standard error."""

import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from blindpane.core.base.text import one_line, visible


def show(text: str = "") -> None:
    print(visible(text))


def say(text: str) -> None:
    print(visible(text), file=sys.stderr)


def show_table(heads: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Aligned columns. No cell is cut or read as markup."""
    from rich.cells import cell_len

    lines = [[one_line(str(cell)) for cell in row] for row in (heads, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (c + " " * (width - cell_len(c)) for c, width in zip(line, widths, strict=True))
        print("  ".join(cells).rstrip())


def command(*words: object) -> str:
    """A blindpane command that can be pasted into a shell."""
    # `make demo` runs it from an environment that is not on the path.
    by_path = Path(sys.argv[0]).name == "blindpane" and not shutil.which("blindpane")
    program = sys.argv[0] if by_path else "blindpane"
    return shlex.join([program, *map(str, words)])
