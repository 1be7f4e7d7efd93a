from contextlib import ExitStack

import pytest

from blindpane.core.review.protocol import Review
from blindpane.core.storage.folder import Study
from blindpane.tui.screens.review import ReviewController


@pytest.fixture
def sit():
    """Open a review desk on a study, taking over from any earlier one."""
    with ExitStack() as stack:

        def open_desk(study, size=(80, 24), **options):
            review = stack.enter_context(Review(Study(study), "ana", takeover=True, **options))
            desk = ReviewController([review])
            desk.resize(*size)
            return desk

        yield open_desk
