"""A case's images, one at a time, with zoom and pan."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from blindpane.core.base.errors import BlindpaneError, Refused
from blindpane.core.base.text import one_line
from blindpane.core.storage.image_store import ImageStore
from blindpane.core.study.case import Report
from blindpane.core.study.images import Placeholder, placeholders_in
from blindpane.core.study.views import View
from blindpane.tui.evidence.blocks import Block
from blindpane.tui.evidence.overview_blocks import OverviewRow
from blindpane.tui.evidence.reader import Reader
from blindpane.tui.screens.source_page import SourcePage
from blindpane.tui.screens.text_page import TextPage
from blindpane.tui.toolkit import frame
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.graphics import Method
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import Row, fit

if TYPE_CHECKING:
    from blindpane.tui.evidence.pictures import Crop, Pixels

# In the terminal's dots to a pixel of the image.
MOST_SCALE = 4
# Of the part in sight.
PAN_STEP = 0.4
_NO_PILLOW = "showing images needs Pillow: pip install 'blindpane[images]'"
_NO_COLOURS = "this terminal has no graphics, and too few colours for a picture, or NO_COLOR is set"
_NOT_KEPT = (
    "the study does not have this image. If its log has, import that again: "
    "the import adds the image, or says why it cannot"
)


class ImagePage(TextPage):
    """Draws an image, or says why it cannot. It can reach only the images that it is given."""

    def __init__(
        self,
        controller: Controller,
        store: ImageStore,
        images: Sequence[Placeholder],
        *,
        first: int,
        on_close: Callable[[str], object],
    ) -> None:
        super().__init__(controller, "", [Block("", "")])
        self._store = store
        self._images = images
        self._on_close = on_close
        self._in_blocks = False
        self._pixels: Pixels | None = None
        self._turn_to(first)

    def _turn_to(self, number: int) -> None:
        self._number, earlier = number % len(self._images), self._pixels
        found = self._images[self._number]
        self.heading = (
            f"Image {self._number + 1:,} of {len(self._images):,}, in {one_line(found.place)}"
            + (f", from {one_line(found.address)}" if found.address else "")
        )
        self._pixels, reason = None, _NO_COLOURS
        try:
            self._pixels = self._decode(found)
        except BlindpaneError as error:
            reason = str(error)
        if not (self._pixels and earlier) or earlier.size != self._pixels.size:
            # Otherwise the same part stays in sight, to see what a step changed in it.
            self._show_whole()
        self.reader = Reader([Block("Not shown:", f"{reason}.{self._where(found)}")])

    def _decode(self, found: Placeholder) -> "Pixels":
        if not (found.sha256 and (image := self._store.read(found.sha256))):
            raise Refused(_NOT_KEPT)
        if not find_spec("PIL"):
            raise Refused(_NO_PILLOW)
        from blindpane.tui.evidence.pictures import decode

        return decode(image)

    def _where(self, found: Placeholder) -> str:
        path = found.sha256 and self._store.path(found.sha256)
        return f"\n\nIts file in the study is images/{path.name}" if path else ""

    @property
    def _method(self) -> Method | None:
        return "half blocks" if self._in_blocks else self.controller.graphics.method

    @property
    def _dots_in_cell(self) -> tuple[int, int]:
        return (1, 2) if self._method == "half blocks" else self.controller.graphics.cell

    @property
    def _room(self) -> tuple[int, int]:
        across, down = self._dots_in_cell
        return self.reader.width * across, self.reader.height * down

    def _scale_of(self, pixels: "Pixels") -> float:
        whole = min(1, self._room[0] / pixels.width, self._room[1] / pixels.height)
        return min(MOST_SCALE, whole * self._zoom)

    def picture(self) -> "Crop | None":
        if not (pixels := self._pixels) or not (method := self._method):
            return None
        from blindpane.tui.evidence.pictures import Crop

        scale, room = self._scale_of(pixels), self._room
        width, height = min(pixels.width, room[0] / scale), min(pixels.height, room[1] / scale)
        left = max(0, min(self._centre[0] * pixels.width - width / 2, pixels.width - width))
        top = max(0, min(self._centre[1] * pixels.height - height / 2, pixels.height - height))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        return Crop(
            pixels=pixels,
            sha256=self._images[self._number].sha256,
            box=(left, top, min(left + width, pixels.width), min(top + height, pixels.height)),
            size=size,
            at=(3, 2 + (room[0] - size[0]) // self._dots_in_cell[0] // 2),
            method=method,
            graphics=self.controller.graphics,
        )

    def pane(self) -> list[Row]:
        if not self.picture():
            return super().pane()
        width, height = self.reader.width, self.reader.height
        blank = [fit((), width)] * height
        return frame.boxed(self.heading, blank, width=width, footer=self.status())

    def status(self) -> str:
        if not (crop := self.picture()):
            return ""
        left, top, right, bottom = map(round, crop.box)
        width, height = crop.pixels.size
        more = {"←": left, "↑": top, "↓": height - bottom, "→": width - right}
        arrows = "".join(arrow for arrow, hidden in more.items() if hidden)
        part = f"x {left}–{right}, y {top}–{bottom} of " if arrows else ""
        facts = [f"{part}{width}×{height}", f"{self._scale_of(crop.pixels):.0%}", crop.method]
        return " · ".join([*facts, f"more {arrows}"] if arrows else facts)

    def _show_whole(self) -> None:
        self._zoom = 1.0
        # As shares of the width and the height. Pages begin at the top left, so a zoom does.
        self._centre = 0.0, 0.0

    def _zoom_in(self) -> None:
        if self._pixels and self._scale_of(self._pixels) < MOST_SCALE:
            self._zoom *= 2

    def _zoom_out(self) -> None:
        self._zoom = max(1, self._zoom / 2)

    def _pan(self, across: float, down: float) -> None:
        if crop := self.picture():
            (left, top, right, bottom), pixels = crop.box, crop.pixels
            self._centre = (
                ((left + right) / 2 + across * (right - left)) / pixels.width,
                ((top + bottom) / 2 + down * (bottom - top)) / pixels.height,
            )

    def scroll(self, rows: int) -> None:
        self._pan(0, rows / self.reader.height)

    def click(self, row: int) -> None:
        return

    def _switch_method(self) -> None:
        self._in_blocks = not self._in_blocks

    def _close(self) -> None:
        self.controller.pages.pop()
        self._on_close(self._images[self._number].place)

    def keys(self) -> list[Binding]:
        is_drawn, number, graphics = bool(self.picture()), self._number, self.controller.graphics
        zoom, pan = ("zoom", "pan") if is_drawn else ("", "")
        has_more = len(self._images) > 1
        return [
            Binding(("escape", "q", "i"), self._close, "back, to its record", hint="back", rank=0),
            Binding(("+", "="), self._zoom_in, "zoom in, out", hint=zoom, shown_as="+ -"),
            Binding(("-",), self._zoom_out),
            Binding(
                ("h", "left"),
                partial(self._pan, -PAN_STEP, 0),
                "pan; h j k l too",
                hint=pan,
                shown_as="arrows",
            ),
            Binding(("l", "right"), partial(self._pan, PAN_STEP, 0)),
            Binding(("k", "up"), partial(self._pan, 0, -PAN_STEP)),
            Binding(("j", "down"), partial(self._pan, 0, PAN_STEP)),
            Binding(("0",), self._show_whole, "the whole image", hint="whole", active=is_drawn),
            Binding(
                ("n",),
                partial(self._turn_to, number + 1),
                "next, previous image",
                hint="image" if has_more else "",
                shown_as="n p",
            ),
            Binding(("p",), partial(self._turn_to, number - 1)),
            Binding(
                ("b",),
                self._switch_method,
                "half blocks, if nothing shows",
                hint="blocks",
                active=is_drawn and (graphics.kitty or graphics.sixel),
            ),
            Binding(("?",), self._help, hint="help", rank=9),
        ]


def show_images(page: SourcePage, view: View, report: Report | None) -> None:
    """Open the image of the step under the cursor, or else the next, or else the last."""
    controller, place_of = page.controller, page.source.place_of
    if controller.burst.is_within_word():
        return
    if not (store := controller.images) or not (images := store.of(view, report)):
        controller.burst.note_stray("i")
        raise Refused("there is no image in what is shown")
    blocks, cursor = page.reader.blocks, page.reader.cursor
    here = {(found.sha256, found.address) for found in placeholders_in(blocks[cursor].raw)}
    ahead = next((block.record.id for block in blocks[cursor:] if block.record), None)
    if isinstance(row := blocks[cursor], OverviewRow) and row.line:
        ahead = row.line.record
    start = place_of.get(ahead or "", len(place_of))
    first = next(
        (n for n, found in enumerate(images) if place_of.get(found.place, -1) >= start),
        len(images) - 1,
    )
    if not blocks[cursor].record:
        # The task, or the producer's words.
        own = (n for n, found in enumerate(images) if (found.sha256, found.address) in here)
        first = next(own, first)

    def go_to(place: str) -> None:
        if place in place_of:
            page.go_to_record(place)

    controller.wants_graphics = True
    controller.open(ImagePage(controller, store, images, first=first, on_close=go_to))
