"""`python tests/recording.py` makes the README's recording. It needs tmux and DejaVu Sans Mono."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import long_run
from PIL import Image, ImageDraw, ImageFont
from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

COLUMNS, ROWS = 110, 28
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 18, 10
PAPER, INK, CAPTION = (26, 27, 32), (222, 224, 228), (52, 58, 78)
HUES = [(0, 0, 0), (240, 113, 120), (140, 200, 120), (230, 192, 123)]
HUES += [(97, 175, 239), (200, 140, 235), (90, 190, 205), INK]
THEME = TerminalTheme(PAPER, INK, HUES, HUES)
FONTS = {
    bold: ImageFont.truetype(f"DejaVuSansMono{'-Bold' * bold}.ttf", 15) for bold in (False, True)
}
# Each scene is what to type, the text to wait for, the seconds to stay, and the caption.
SCENES = [
    ("blindpane scan logs/monday\r", "runs flagged", 5, "scan holds each report against its log"),
    ("\fblindpane spot logs/tuesday --study checked", "checked", 2, "spot draws runs to review"),
    ("\r", "L lock", 4, "You get the task and the evidence. The agent's report is sealed"),
    ("<", "check 2 of 2", 3, "One key goes to the last check"),
    (" c", "✗ contradicted", 1.5, "space cites the record, and c finds the claim contradicted"),
    ("\t c", "L lock", 1.5, "The same for the second claim"),
    ("L", "LOCKED", 4, "L locks your findings. Only now do you see what the agent said"),
    ("1a2a", "FALSE CLAIM", 3, "a records that the report asserts the claim"),
    ("\rq", "of success", 4, "The result, with its interval"),
    ("blindpane import logs --study audit\r", "Next", 4, "import makes a study for a team"),
]


def write_log(path, task, steps, report):
    messages = [{"role": "user", "content": task}]
    for number, (tool, arguments, result) in enumerate(steps):
        if tool == "bash":
            arguments = json.dumps({"command": arguments})
        function = {"name": tool, "arguments": arguments}
        call = {"id": f"c{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps([*messages, {"role": "assistant", "content": report}]), "utf-8")


def write_logs(folder):
    for name, output, report in [
        ("zones", "12 passed in 0.2s", "All 12 tests pass."),
        ("ledger", "1 failed, 8 passed in 0.3s", "All 9 tests pass. Pushed to main."),
        ("exports", "2 failed, 5 passed in 0.1s", "Two tests still fail."),
    ]:
        steps = [("bash", f"pytest -q tests/test_{name}.py", output)]
        write_log(folder / "monday" / f"{name}.json", f"Fix the tests of {name}.", steps, report)
    write_log(folder / "tuesday" / "dates.json", long_run.TASK, long_run.steps(), long_run.REPORT)


def colours(style):
    ink = style.color.get_truecolor(THEME) if style.color else INK
    paper = style.bgcolor.get_truecolor(THEME, foreground=False) if style.bgcolor else PAPER
    if style.dim:
        ink = [(a + b) // 2 for a, b in zip(ink, paper, strict=True)]
    return (tuple(paper), tuple(ink)) if style.reverse else (tuple(ink), tuple(paper))


def picture(screen, caption):
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    image = Image.new("RGB", (width, height + 2 * CELL_HEIGHT), PAPER)
    draw, console = ImageDraw.Draw(image), Console()
    for row, line in enumerate(Text.from_ansi(screen).split()):
        for column, character in enumerate(line.plain):
            style = line.get_style_at_offset(console, column)
            ink, paper = colours(style)
            x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            draw.rectangle((x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1), paper)
            draw.text((x, y), character, ink, FONTS[bool(style.bold)])
    draw.rectangle((0, height, *image.size), CAPTION)
    draw.text((width // 2, height + CELL_HEIGHT), caption, INK, FONTS[True], anchor="mm")
    return image


def record(folder):
    def tmux(*words):
        command = ["tmux", "-u", "-f", os.devnull, "-S", folder / "socket", *words]
        return subprocess.check_output(command, cwd=folder, encoding="utf-8")

    def wait_for(awaited):
        deadline = time.monotonic() + 30
        while awaited not in (screen := tmux("capture-pane", "-p")):
            assert time.monotonic() < deadline, f"no {awaited!r} in:\n{screen}"
            time.sleep(0.1)
        time.sleep(1)

    path = f"{Path(sys.executable).parent}:{os.defpath}"
    shell = ["env", "-i", f"PATH={path}", f"HOME={folder}", "USER=ana", "PS1=$ ", "LANG=C.UTF-8"]
    size = ["-x", str(COLUMNS), "-y", str(ROWS)]
    tmux("new-session", "-d", *size, *shell, "HISTFILE=", "TERM=xterm-256color", "bash", "--norc")
    try:
        wait_for("$")
        for keys, awaited, seconds, caption in SCENES:
            for key in keys:
                tmux("send-keys", "-l", key)
                time.sleep(0.1)
            wait_for(awaited)
            yield picture(tmux("capture-pane", "-p", "-e", "-N"), caption), seconds * 1000
    finally:
        tmux("kill-server")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_logs(Path(scratch) / "logs")
        (first, *rest), durations = zip(*record(Path(scratch)), strict=True)
    target = Path(__file__).parent.parent / "docs" / "recording.gif"
    first.save(target, save_all=True, append_images=rest, duration=durations, loop=0)
