"""The images of cited records, inside the page."""

from base64 import b64encode
from typing import NamedTuple

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.storage.folder import Study
from blindpane.core.storage.image_store import StudyImages
from blindpane.core.study.case import Record
from blindpane.core.study.images import Placeholder, placeholders_in

MOST_BYTES = 20 * 2**20


class PageImage(NamedTuple):
    """A `data:` address, or why there is none."""

    source: str = ""
    note: str = ""


class PageImages:
    """Hands out images until the page has as many bytes as can be mailed."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._store = StudyImages(study)
        self._room = MOST_BYTES

    def of(self, case_id: str, record: Record) -> list[PageImage]:
        placeholders = dict.fromkeys(placeholders_in(record.text))
        try:
            found = self._store.among(placeholders, self._study.alias(case_id))
            return [self._embed(placeholder) for placeholder in found]
        except BlindpaneError:
            return [PageImage(note="An image is altered or broken; `blindpane verify` names it.")]

    def by_id(self, case_id: str, record_id: str) -> list[PageImage]:
        """In a study with no images, no case is read for this."""
        records = self._study.case(case_id).evidence if self._store.folder.is_dir() else ()
        return [image for r in records if r.id == record_id for image in self.of(case_id, r)]

    def _embed(self, found: Placeholder) -> PageImage:
        if not (found.sha256 and (image := self._store.read(found.sha256))):
            return PageImage(note="The study does not have this image.")
        if len(image.data) > self._room:
            limit = f"A page holds {MOST_BYTES // 2**20} MiB of images"
            return PageImage(note=f"{limit}. This one is images/{found.sha256}.{image.kind}.")
        self._room -= len(image.data)
        return PageImage(f"data:{image.media_type};base64,{b64encode(image.data).decode()}")
