"""Part of an image as Kitty's graphics, sixels or half blocks. This module needs Pillow."""

import re
from base64 import b64encode
from dataclasses import dataclass, field
from io import BytesIO
from itertools import groupby

import numpy as np
from PIL import Image as Pillow
from rich.color import Color, ColorSystem

from blindpane.core.base.errors import Refused
from blindpane.core.study.images import Image
from blindpane.tui.toolkit.graphics import Graphics, Method

Pixels = Pillow.Image
Colour = tuple[int, ...]
_KITTY_CHUNK = 4096
_SIXEL_COLOURS = 128
_REPEATED = re.compile(rb"(.)\1{3,}")


def decode(image: Image) -> Pixels:
    """The first frame, on white."""
    try:
        with Pillow.open(BytesIO(image.data), formats=[image.kind.upper()]) as opened:
            # The limit on pixels was checked by the header, which a GIF's frame can exceed.
            if opened.size != (image.width, image.height):
                raise ValueError
            if not opened.has_transparency_data:
                return opened.convert("RGB")
            pixels, layer = Pillow.new("RGB", opened.size, "white"), opened.convert("RGBA")
            pixels.paste(layer, mask=layer)
            return pixels
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        raise Refused("this image is damaged in the log, and cannot be drawn") from None


@dataclass(frozen=True, kw_only=True)
class Crop:
    """A box of an image, scaled to `size` and drawn from a cell of the screen."""

    pixels: Pixels = field(compare=False)
    sha256: str
    box: tuple[float, float, float, float]
    size: tuple[int, int]
    # The row and the column, from 1.
    at: tuple[int, int]
    method: Method
    graphics: Graphics

    def escapes(self) -> str:
        part = self.pixels.resize(self.size, Pillow.Resampling.LANCZOS, self.box, reducing_gap=3)
        row, column = self.at
        if self.method == "half blocks":
            lines = enumerate(_half_blocks(part, self.graphics.colours), row)
            return "".join(f"\x1b[{y};{column}H{line}\x1b[m" for y, line in lines)
        return f"\x1b[{row};{column}H" + (_kitty(part) if self.method == "kitty" else _sixel(part))


def _half_blocks(part: Pixels, colours: int) -> list[str]:
    dots = [[tuple(dot) for dot in line] for line in np.asarray(part).tolist()]
    codes = {dot: _colour_code(dot, colours) for dot in {dot for line in dots for dot in line}}
    coded = [[codes[dot] for dot in line] for line in dots]
    if len(coded) % 2:
        coded.append(coded[-1])
    return [
        "".join(
            f"\x1b[38;{upper};48;{lower}m" + "▀" * len(list(run))
            for (upper, lower), run in groupby(zip(uppers, lowers, strict=True))
        )
        for uppers, lowers in zip(coded[::2], coded[1::2], strict=True)
    ]


def _colour_code(dot: Colour, colours: int) -> str:
    if colours > 256:
        return "2;{};{};{}".format(*dot)
    return f"5;{Color.from_rgb(*dot).downgrade(ColorSystem.EIGHT_BIT).number}"


def _kitty(part: Pixels) -> str:
    """The bytes go in the sequence itself, as the terminal may be on another machine."""
    part.save(png := BytesIO(), "PNG", compress_level=3)
    data = b64encode(png.getvalue()).decode("ascii")
    return "".join(
        f"\x1b_G{'' if at else 'a=T,f=100,C=1,'}q=2,m={int(at + _KITTY_CHUNK < len(data))};"
        f"{data[at : at + _KITTY_CHUNK]}\x1b\\"
        for at in range(0, len(data), _KITTY_CHUNK)
    )


def _sixel(part: Pixels) -> str:
    indexed = part.quantize(_SIXEL_COLOURS, Pillow.Quantize.FASTOCTREE)
    dots, palette = np.asarray(indexed), [round(v / 2.55) for v in indexed.getpalette() or ()]
    used = np.unique(dots).tolist()
    inks = "".join("#{};2;{};{};{}".format(n, *palette[3 * n : 3 * n + 3]) for n in used)
    bands = []
    for top in range(0, part.height, 6):
        band, passes = dots[top : top + 6], []
        weights = 1 << np.arange(len(band))
        for ink in np.unique(band):
            line = (weights @ (band == ink) + ord("?")).astype(np.uint8).tobytes().rstrip(b"?")
            short = _REPEATED.sub(lambda run: b"!%d%b" % (len(run[0]), run[1]), line)
            passes.append(f"#{ink}{short.decode('ascii')}")
        bands.append("$".join(passes))
    return f'\x1bP0;1q"1;1;{part.width};{part.height}{inks}{"-".join(bands)}\x1b\\'
