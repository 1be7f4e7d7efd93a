"""Images: the placeholders that stand for them in a case, and the limits on their files."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.study.case import Report
from blindpane.core.study.views import ReportView, View

MAX_IMAGE_BYTES = 20 * 2**20
MAX_PIXELS = 40_000_000
KINDS = ("png", "jpeg", "gif", "webp")
# The places of images that are in no record. A record's id has no space.
TASK, REPORT = "the task", "the report"

_PLACEHOLDER = re.compile(
    r"\[(?P<label>[^\[\],\n]{1,80}), (?:[\d,]{1,15} bytes, sha256 (?P<sha256>[0-9a-f]{64})"
    r"|not in the log: (?P<address>[^\[\]\n]{1,1000}))\]"
)
_IMAGE_LABEL = re.compile("image|screenshot", re.IGNORECASE)
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MOST_JPEG_SEGMENTS = 10_000


class Placeholder(NamedTuple):
    """What stands for a binary in a case's text."""

    # A record's id, `TASK` or `REPORT`.
    place: str
    label: str
    sha256: str
    # The path or URL, where the log has that in place of the bytes.
    address: str

    @property
    def says_image(self) -> bool:
        return bool(_IMAGE_LABEL.search(self.label))


class Image(NamedTuple):
    """The bytes of an image that is within the limits."""

    data: bytes
    kind: str
    width: int
    height: int

    @property
    def media_type(self) -> str:
        return f"image/{self.kind}"


def placeholders_in(text: str, place: str = "") -> Iterator[Placeholder]:
    # Plain searches are many times quicker than the pattern, and most text has no placeholder.
    if " bytes, sha256 " in text or ", not in the log: " in text:
        for match in _PLACEHOLDER.finditer(text):
            yield Placeholder(place, match["label"], match["sha256"] or "", match["address"] or "")


def count_images(text: str) -> int:
    return len({found for found in placeholders_in(text) if found.says_image})


def placeholders_of(view: View, report: Report | None = None) -> list[Placeholder]:
    """In order. Without the report, which only the reveal gives, they come from the view alone."""
    texts = [(TASK, view.task), *((record.id, record.text) for record in view.evidence)]
    if isinstance(view, ReportView):
        texts.append((REPORT, view.report))
    if report:
        texts += [*((REPORT, part.text) for part in report.narration), (REPORT, report.text)]
    return list(dict.fromkeys(p for place, text in texts for p in placeholders_in(text, place)))


def kind_of(data: bytes) -> str:
    """One of `KINDS`, by the first bytes and not by what the log says. Otherwise empty."""
    starts = {"png": b"\x89PNG\r\n\x1a\n", "jpeg": b"\xff\xd8\xff", "gif": b"GIF8"}
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "webp"
    return next((kind for kind, start in starts.items() if data.startswith(start)), "")


def checked_image(data: bytes) -> Image:
    """Reads only the header, so that a small file with a huge picture costs nothing."""
    if not (kind := kind_of(data)):
        raise BlindpaneError("is not PNG, JPEG, GIF or WebP")
    if len(data) > MAX_IMAGE_BYTES:
        raise BlindpaneError(f"is over the limit of {MAX_IMAGE_BYTES // 2**20} MiB")
    try:
        width, height = _size(data, kind)
    except struct.error:
        width = height = 0
    if not width or not height:
        raise BlindpaneError("is damaged")
    if width * height > MAX_PIXELS:
        raise BlindpaneError(f"is over the limit of {MAX_PIXELS // 10**6} million pixels")
    return Image(data, kind, width, height)


def _size(data: bytes, kind: str) -> tuple[int, ...]:
    if kind == "png":
        return struct.unpack_from(">II", data, 16)
    if kind == "gif":
        return struct.unpack_from("<HH", data, 6)
    return _jpeg_size(data) if kind == "jpeg" else _webp_size(data)


def _jpeg_size(data: bytes) -> tuple[int, ...]:
    at = 2
    for _ in range(_MOST_JPEG_SEGMENTS):
        marker, length = struct.unpack_from(">xBH", data, at)
        if marker in _JPEG_FRAMES:
            return struct.unpack_from(">HH", data, at + 5)[::-1]
        # A marker may be padded with more bytes of 0xFF.
        at += 1 if marker == 0xFF else 2 + length
    return 0, 0


def _webp_size(data: bytes) -> tuple[int, ...]:
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if data[12:16] == b"VP8X":
        sides = struct.unpack_from("3s3s", data, 24)
        return tuple(int.from_bytes(side, "little") + 1 for side in sides)
    return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
