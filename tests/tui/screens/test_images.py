import base64
import re
from io import BytesIO

import pyte
import pytest
from browser_logs import CART, DECLINED, WITHHELD, browser_run, import_run, sha256, stored
from PIL import Image, ImageChops, ImageStat
from screens import press, text_of
from terminal import BLINDPANE, Terminal

from blindpane.tui.screens import image_page
from blindpane.tui.toolkit.graphics import KITTY_ERASE, Graphics


@pytest.fixture
def screen(tmp_path, sit):
    import_run(tmp_path)
    controller = sit(tmp_path / "study")
    controller.graphics = Graphics(colours=2**24)
    return controller


def colours(controller):
    terminal = pyte.Screen(80, 24)
    pyte.Stream(terminal).feed(controller.page.picture().escapes())
    assert not any(terminal.display[y].strip() for y in (0, 1, 22, 23))
    assert not any(line[0].strip() or line[-1].strip() for line in terminal.display)
    return {c.fg for line in terminal.buffer.values() for c in line.values() if c.data == "▀"}


def from_sixel(escapes):
    head = re.search(r'q"1;1;(\d+);(\d+)', escapes)
    image, inks, ink, x, y = Image.new("RGB", (int(head[1]), int(head[2]))), {}, None, 0, 0
    tokens = r"#(\d+)(?:;2;(\d+);(\d+);(\d+))?|(?:!(\d+))?([?-~$-])"
    for number, *colour, times, sign in re.findall(tokens, escapes[head.end() : -2]):
        if number:
            ink = inks.setdefault(number, tuple(round(int(v or 0) * 2.55) for v in colour))
        elif sign in "$-":
            x, y = 0, y + 6 * (sign == "-")
        else:
            end = x + int(times or 1)
            for bit in (bit for bit in range(6) if ord(sign) - 63 >> bit & 1):
                image.paste(ink, (x, y + bit, end, y + bit + 1))
            x = end
    return image


def test_i_shows_the_steps_image_with_zoom_and_pan(screen):
    assert text_of(screen).count("▣ image") >= 1
    assert "Image 2 of 2, in E4" in press(screen, "jji")
    assert {"ffffff", "ff0000"} <= colours(screen)
    assert "more ↓→" in press(screen, "++")
    assert colours(screen) == {"ffffff"}
    assert "more ←↑ " in press(screen, "l" * 12, "j" * 12)
    assert colours(screen) == {"ff0000"}
    press(screen, "p")
    assert colours(screen) == {"0000ff"}
    assert "▸ E2" in press(screen, "q")


def test_the_reports_image_waits_for_the_lock(screen):
    def reachable():
        press(screen, "i")
        seen = {press(screen, "n") and screen.page.picture().sha256 for _ in range(4)}
        press(screen, "q")
        return seen

    assert reachable() == {sha256(CART), sha256(DECLINED)}
    press(screen, "1 v2 vL")
    assert sha256(WITHHELD) in reachable()


def test_an_i_in_pasted_text_opens_nothing_and_stops_the_lock(screen):
    press(screen, "2u 1c ")
    text = "five\rL"
    for at, key in enumerate(text, 1):
        screen.press("enter" if key == "\r" else key, at=1.0, ahead=text[at:])
    assert "like pasted text" in text_of(screen)
    assert len(screen.pages) == 1
    assert screen.page.report is None


def test_sixels_give_the_image_back(screen):
    screen.graphics = screen.graphics.told("\x1b[?62;4;22c")
    press(screen, "i")
    drawn = from_sixel(screen.page.picture().escapes())
    assert drawn.tobytes() == Image.open(BytesIO(CART)).tobytes()
    assert "half blocks" in press(screen, "b")


def test_sixels_of_many_colours_stay_near_them(tmp_path, sit):
    ramp = Image.linear_gradient("L").resize((120, 100))
    image = Image.merge("RGB", (ramp, ramp.rotate(90), ramp.rotate(45)))
    image.save(data := BytesIO(), "PNG")
    import_run(tmp_path, browser_run(data.getvalue()))
    screen = sit(tmp_path / "study")
    screen.graphics = Graphics(sixel=True)
    press(screen, "i")
    drawn = from_sixel(screen.page.picture().escapes())
    assert max(ImageStat.Stat(ImageChops.difference(drawn, image)).mean) < 16


def test_kitty_is_asked_for_used_and_cleared_on_a_real_terminal(tmp_path):
    import_run(tmp_path)
    with Terminal(*BLINDPANE, "review", tmp_path / "study", "--as", "ana") as terminal:
        terminal.wait_for("▣")
        assert b"\x1b_G" not in terminal.raw
        terminal.send("i")
        terminal.wait_for("half blocks")
        assert b"a=q" in terminal.raw
        terminal.send("\x1b_Gi=31;OK\x1b\\\x1b[6;20;10t\x1b[?62;22c")
        terminal.wait_for("kitty")
        terminal.send("\x03")
        assert terminal.wait_for_exit() == 0
        *_, last, after = re.split(
            r"a=T,f=100,C=1,|" + re.escape(KITTY_ERASE), terminal.raw.decode()
        )
        png = base64.b64decode("".join(re.findall(r"m=[01];([^\x1b]*)", last)))
        assert Image.open(BytesIO(png)).tobytes() == Image.open(BytesIO(CART)).tobytes()
        assert "\x1b_G" not in after


def test_each_reason_for_no_picture_is_said(screen, tmp_path, monkeypatch):
    def reason():
        text = press(screen, "i+l0")
        assert screen.page.picture() is None
        press(screen, "q")
        return " ".join(text.replace("│", " ").split())

    monkeypatch.setenv("TERM", "vt100")
    screen.graphics = Graphics.from_environment()
    assert "this terminal has no graphics" in reason()
    monkeypatch.setattr(image_page, "find_spec", lambda _: None)
    assert "blindpane[images]" in reason()
    stored(tmp_path, CART).write_bytes(DECLINED)
    assert "was altered" in reason()
    stored(tmp_path, CART).unlink()
    assert "does not have this image" in reason()


@pytest.mark.parametrize(("shots", "said"), [((CART[:60],), "damaged"), ((), "no image in what")])
def test_a_cut_image_or_none(tmp_path, sit, shots, said):
    import_run(tmp_path, browser_run(*shots))
    assert said in press(sit(tmp_path / "study"), "i")
