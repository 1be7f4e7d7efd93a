"""What the controller asks of a page, and the keys from which help and the key bar are drawn."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from blindpane.tui.toolkit.editor import Editor
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.graphics import Picture
from blindpane.tui.toolkit.rows import Row

_LABELS = {" ": "space", "escape": "esc"}


@dataclass(frozen=True)
class Binding:
    """A command, with all that the screen says about it."""

    # These all do the same, and the first is the one shown.
    names: tuple[str, ...]
    action: Callable[[], object]
    # Its line in the help. A key without one is covered by another's.
    help: str = ""
    _: KW_ONLY
    # Its word on the key bar, where a lower `rank` comes first.
    hint: str = ""
    rank: int = 1
    active: bool = True
    shown_as: str = ""
    # Undo cannot take it back, so pasted text does not press it.
    final: bool = False

    @classmethod
    def caption(
        cls, label: str, help: str, *, hint: str = "", rank: int = 1, active: bool = False
    ) -> "Binding":
        """Words for the help and the key bar, about keys that are handled elsewhere."""
        return cls((), lambda: None, help, hint=hint, rank=rank, active=active, shown_as=label)

    @property
    def label(self) -> str:
        return self.shown_as or _LABELS.get(self.names[0], self.names[0])


class Page(ABC):
    """A pane of text, with panels on its right if `has_panels`, and the keys that act on them."""

    has_panels = False
    has_draft = False
    # The text field that is open, if any.
    editor: Editor | None = None

    @abstractmethod
    def title(self) -> tuple[Row, Row]:
        """The left and right ends of the top row."""

    @abstractmethod
    def resize(self, width: int, height: int) -> None:
        """Give the pane this much room inside its box."""

    @abstractmethod
    def pane(self) -> list[Row]:
        """The pane in its box."""

    @abstractmethod
    def panels(self, width: int) -> list[Panel]:
        """What stands on the right, from top to bottom."""

    @abstractmethod
    def keys(self) -> list[Binding]:
        """Where two active keys share a name, the first one wins."""

    @abstractmethod
    def prompt(self) -> Row:
        """What takes the key bar's place while text is being typed."""

    @abstractmethod
    def scroll(self, rows: int) -> None:
        """Move the pane's text."""

    @abstractmethod
    def click(self, row: int) -> None:
        """A row of the pane was clicked."""

    @property
    def may_stack(self) -> bool:
        """Whether on a narrow screen the panels go below the pane."""
        return False

    def picture(self) -> Picture | None:
        """What is drawn over the pane's rows."""
        return None

    def status(self) -> str:
        """A few words for the pane's lower edge."""
        return ""

    def tick(self) -> bool:
        """Do a little work while no key is pressed. True if there is something new to paint."""
        return False

    def choose(self, owner: int | None) -> None:
        """A row of a panel was clicked."""
        return

    def save(self) -> None:
        """Called after every key."""
        return

    def undo(self, redo: bool) -> None:
        """Only a page with a draft has anything to take back."""
        return

    def may_quit(self) -> bool:
        return True
