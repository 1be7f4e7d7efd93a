"""Watching a model review, on the same screen as a person's."""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.judges.progress import Progress
from blindpane.core.review.statement_findings import statements_of
from blindpane.core.storage.image_store import StudyImages
from blindpane.core.study.views import ReportView, View
from blindpane.tui import app
from blindpane.tui.evidence.blocks import Block
from blindpane.tui.screens.case_page import FinishedPage
from blindpane.tui.screens.text_page import TextPage
from blindpane.tui.toolkit.controller import Controller
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.page import Binding
from blindpane.tui.toolkit.rows import BAD, PLAIN, Row, safe

T = TypeVar("T")


class WatchController(Controller):
    """`on_show` is called before a case is shown with the model's findings or the report.

    `marked` names the conditions whose reports are shown with marks.
    """

    def __init__(
        self, whose: str, on_show: Callable[[View], object], *, marked: Collection[str] = ()
    ) -> None:
        super().__init__()
        self.marked = marked
        self.whose = whose
        self.latest: Progress | None = None
        self.following = True
        # Set from the reviewer's thread.
        self.ended = False
        self._on_show = on_show
        self._shown: Progress | None = None
        self._answered: Progress | None = None
        self._last_failure = ""
        self.turn_to(TextPage(self, whose, [Block("Starting", "")]))

    def note(self, progress: Progress) -> None:
        """Called from the reviewer's thread, so it only stores."""
        self.latest = progress
        self._last_failure = progress.failure or self._last_failure
        if progress.lock or progress.failure:
            self._answered = progress

    def tick(self) -> bool:
        self.finished = self.finished or self.ended
        # The next case starts the moment one ends, so the last answer is what is worth reading.
        progress = self._answered or self.latest
        busy = len(self.pages) > 1 or self.page.editor
        if progress and progress is not self._shown and self.following and not busy:
            self._shown = progress
            try:
                if progress.lock or isinstance(progress.view, ReportView):
                    self._on_show(progress.view)
            except BlindpaneError as error:
                self.fail(error)
            else:
                self.turn_to(WatchPage(self, progress))
        self.page.tick()
        return True

    def run_panel(self, width: int) -> Panel:
        panel, now = Panel("This run", width), self.latest
        assert now
        counts = (now.tokens_in, now.tokens_out)
        tokens = ["unknown" if number is None else f"{number:,}" for number in counts]
        panel.add((f"Tokens: {tokens[0]} in, {tokens[1]} out", PLAIN))
        failures = {"execution_error": now.execution_errors, "invalid_result": now.invalid_results}
        failed = ", ".join(f"{n:,}\xa0{name}" for name, n in failures.items() if n)
        panel.add((failed, BAD) if failed else ("No failures", PLAIN))
        if self._last_failure:
            panel.add((safe(f"Last: {self._last_failure[:120]}"), PLAIN), hang=2)
        return panel


class WatchPage(FinishedPage):
    """The model's latest answer, under the figures of its run."""

    controller: WatchController

    def __init__(self, controller: WatchController, progress: Progress) -> None:
        view, report = progress.view, progress.report
        is_marked = progress.condition in controller.marked
        super().__init__(
            controller,
            view,
            report=report,
            statements=statements_of(view, report, marked=is_marked) if report else None,
            lock=progress.lock,
            comparison=progress.comparison,
        )

    def title(self) -> tuple[Row, Row]:
        now = self.controller.latest
        assert now
        state = "MODEL" if self.controller.following else "MODEL · HELD"
        return self.headline(f"{now.done:,} of {now.total:,} done", self.controller.whose, state)

    def own_keys(self) -> list[Binding]:
        hint = "hold" if self.controller.following else "follow"
        help_ = "hold this case, or follow"
        return [Binding((" ",), self._hold, help_, hint=hint, rank=0), *super().own_keys()]

    def _hold(self) -> None:
        self.controller.following = not self.controller.following

    def panels(self, width: int) -> list[Panel]:
        return [self.controller.run_panel(width), *super().panels(width)]


def watch(
    title: str,
    run: Callable[[Callable[[Progress], None], threading.Event], T],
    on_show: Callable[[View], object] = lambda _: None,
    *,
    images: StudyImages | None = None,
    marked: Collection[str] = (),
) -> T:
    """Show `run`'s progress until it ends. Quitting sets its event, and waits for it to stop."""
    controller, stop = WatchController(title, on_show, marked=marked), threading.Event()
    controller.images = images
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(run, controller.note, stop)
        work.add_done_callback(lambda _: setattr(controller, "ended", True))
        try:
            app.run(controller)
        finally:
            stop.set()
    return work.result()
