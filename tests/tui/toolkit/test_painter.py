import random

import pyte
import pytest
from long_run import evidence, write_long_run
from screens import press

from blindpane.tui.toolkit.painter import Painter


def looks(screen):
    """Each cell's character, and its style if that shows."""
    cells = (screen.buffer[y][x] for y in range(screen.lines) for x in range(screen.columns))
    return [cell if cell.data != " " or cell.reverse else " " for cell in cells]


@pytest.mark.parametrize("size", [(80, 24), (120, 40)])
def test_changes_leave_the_screen_that_a_whole_paint_would(tmp_path, sit, size):
    wide = {"id": "W", "kind": "readback", "text": "請求書 paid\n" * 3}
    run = sit(write_long_run(tmp_path, evidence=[*evidence(), wide]), size)
    painter, chance = Painter(colour=True), random.Random(0)
    screen = pyte.Screen(*size)
    stream = pyte.Stream(screen)
    for _ in range(60):
        press(run, chance.choice([*"jjkkJKoOgG v<", "<pagedown>", "<pageup>"]))
        stream.feed(painter.paint(run.rows()))
        whole = pyte.Screen(*size)
        pyte.Stream(whole).feed(Painter(colour=True).paint(run.rows()))
        assert looks(screen) == looks(whole)
    assert painter.paint(run.rows()) == ""


def test_a_scroll_sends_only_the_new_row():
    rows = [((f"    line {n} ".ljust(80, "abcdefg"[n % 7]), ""),) for n in range(25)]
    painter = Painter(colour=True)
    painter.paint(rows[:-1])
    assert len(painter.paint(rows[1:])) < 120


def test_without_colour_other_styles_stay():
    assert "\x1b[1mx" in Painter(colour=False).paint([(("x", "bold red"),)])


def test_blanks_cost_no_change_of_style_unless_it_would_show():
    def change(style):
        painter = Painter(colour=True)
        painter.paint([(("x" * 40, ""),)])
        return painter.paint([(("a", style), (" " * 39, ""))])

    assert change("dim") == "\x1b[1H\x1b[2ma\x1b[39X\x1b[m"
    assert change("reverse") == "\x1b[1H\x1b[7ma\x1b[m\x1b[39X"
