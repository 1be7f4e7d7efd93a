"""Opening the terminal screens."""

from collections.abc import Collection

from blindpane.core.study import Study


def review_on_screen(
    study: Study,
    name: str,
    *,
    condition: str | None = None,
    only: Collection[str] | None = None,
    takeover: bool = False,
    scripted: bool = False,
) -> None:
    """Run the review screen until the reviewer quits."""
    raise NotImplementedError
