"""What the log of draws holds. As in `events`, add fields and never change one."""

from typing import Literal

from blindpane.core.storage.events import Event


class Draw(Event):
    """A random sample of cases for people, with all that it takes to draw it again."""

    type: Literal["draw"] = "draw"
    # Orders the draws, so that two machines' clocks need not agree.
    number: int
    # The link of the draw before it, so that draws on two copies of a study can be told apart.
    follows: str = ""
    n: int
    # The judge or the marks, and the producer or tag, that the strata follow.
    by: str = ""
    per: str = ""
    # `n` was drawn for each value of `per`.
    apart: bool = False
    seed: str
    # Shuffled, so that a place in the list says nothing of a stratum.
    cases: tuple[str, ...]
    # `pack_strata` of the cases that are new to the draws, or whose stratum this one splits.
    strata: str


class Pick(Event):
    """Cases that a lead chose for people to review."""

    type: Literal["pick"] = "pick"
    cases: tuple[str, ...]


class Scores(Event):
    """A file of scores that serves as a judge. A later one of the same name replaces it."""

    type: Literal["scores"] = "scores"
    judge: str
    # Packed as a draw's strata are.
    verdicts: str
