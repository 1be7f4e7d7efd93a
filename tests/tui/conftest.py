from contextlib import ExitStack

import pytest

from blindpane.core.review.protocol import Review
from blindpane.core.storage.folder import Study
from blindpane.tui.screens.review import ReviewController


@pytest.fixture
def sit():
    """Open a review controller on a study, taking over from any earlier one."""
    with ExitStack() as stack:

        def open_controller(study, size=(80, 24), **options):
            review = stack.enter_context(Review(Study(study), "ana", takeover=True, **options))
            controller = ReviewController([review])
            controller.resize(*size)
            return controller

        yield open_controller
