"""Answering the study's questions, one at a time, with the evidence still in sight."""

from dataclasses import replace
from functools import partial

from blindpane.core.base.errors import Refused
from blindpane.core.base.names import identity
from blindpane.core.study.questions import Question, parts_of
from blindpane.tui.evidence.blocks import Block
from blindpane.tui.screens.answer_sheets import AnswerSheet
from blindpane.tui.screens.text_page import TextPage
from blindpane.tui.toolkit.editor import Editor
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.page import Binding, Page
from blindpane.tui.toolkit.rows import GOOD, KEY, PLAIN, QUIET, STRONG, Row, fit, safe, width_of

# The keys of the page below that still read the evidence. No option has one of them.
_READING = frozenset({"j", "k", "J", "K", "g", "G", "o", "O", "pagedown", "pageup", "?"})
_DIGITS = "123456789"
_LETTERS = "abcdefhimpstuvwxyz"
# More options than fit under the evidence at 24 rows go into columns, if they are short.
_MOST_IN_ONE_COLUMN = 6


def question_key(
    page: TextPage, sheet: AnswerSheet, *, active: bool = True, rank: int = 1
) -> list[Binding]:
    """Nothing where there is no question, so that such a study's help does not speak of them."""
    if not sheet.questions():
        return []
    action = partial(ask, page, sheet)
    return [
        Binding(("Q",), action, "answer the questions", hint="answer", active=active, rank=rank)
    ]


def ask(page: TextPage, sheet: AnswerSheet, question_id: str = "") -> None:
    """Open the named question, or else the first that has no answer."""
    questions = sheet.questions()
    named = [n for n, question in enumerate(questions) if question.id == question_id]
    blank = [n for n, question in enumerate(questions) if not parts_of(sheet.value(question))]
    if questions:
        page.controller.open(asking := QuestionPage(page, sheet))
        asking.turn_to([*named, *blank, 0][0])


def option_keys(options: list[str]) -> list[str]:
    """An option that is a digit is its own key, so that `3` never means the point 2."""
    is_numbered = any(option.lstrip("+-").isdecimal() for option in options)
    spare = iter(_LETTERS if is_numbered else _DIGITS + _LETTERS)
    return [o if len(o) == 1 and o in "0" + _DIGITS else next(spare, "") for o in options]


class QuestionPage(Page):
    """Stands over a case, and puts a question where its findings were."""

    has_panels = True

    def __init__(self, below: TextPage, sheet: AnswerSheet) -> None:
        self._below = below
        self._controller = below.controller
        self._sheet = sheet
        self._questions = sheet.questions()
        self._number = 0
        self._cursor = 0
        self._options: list[str] = []
        self._is_changed = False

    @property
    def _question(self) -> Question:
        return self._questions[self._number]

    @property
    def _chosen(self) -> tuple[str, ...]:
        return parts_of(self._sheet.value(self._question))

    def turn_to(self, number: int) -> None:
        self._number, self._is_changed = number, False
        self._options = [] if self._question.type == "text" else list(self._question.options)
        if self._question.type == "text":
            self.editor = Editor("; ".join(self._chosen), self._draft, self._end_text)
            return
        self._list_chosen()
        self._cursor = next((n for n, o in enumerate(self._options) if self._has(o)), 0)

    def _list_chosen(self) -> None:
        listed = set(map(identity, self._options))
        self._options += [o for o in self._chosen if o.strip() and identity(o) not in listed]

    def _has(self, option: str) -> bool:
        return identity(option) in map(identity, self._chosen)

    def _draft(self, *parts: str) -> None:
        is_many = self._question.type == "several"
        self._is_changed = True
        self._sheet.draft(self._question, tuple(filter(None, parts)) if is_many else "".join(parts))

    def _pick(self, number: int) -> None:
        self._cursor, option = number, self._options[number]
        if self._question.type != "several":
            self._draft(option)
            self._go_on()
        elif self._has(option):
            self._draft(*(other for other in self._chosen if identity(other) != identity(option)))
        else:
            self._draft(*self._chosen, option)

    def _go_on(self) -> None:
        self._settle()
        if self._number + 1 < len(self._questions):
            self.turn_to(self._number + 1)
        else:
            self._controller.pages.pop()

    def _settle(self) -> None:
        if self._sheet.is_logged and self._controller.burst.is_paste:
            raise Refused("that looked like pasted text, so the answer is not saved yet")
        self._sheet.settle(self._question)
        if self._sheet.is_logged and self._is_changed:
            self._controller.say("Answer saved.")

    def _turn(self, step: int) -> None:
        if self._is_changed:
            self._settle()
        self.turn_to((self._number + step) % len(self._questions))

    def _leave(self) -> None:
        self._controller.pages.pop()
        if self._is_changed:
            self._settle()

    def _end_text(self, entered: bool) -> None:
        self.editor = None
        self._go_on() if entered else self._leave()

    def _add_option(self) -> None:
        before = self._chosen
        kept = before if self._question.type == "several" else ()

        def change(text: str) -> None:
            self._draft(*((*kept, text) if text.strip() else before))

        def end(entered: bool) -> None:
            # One that is too long is refused here, and stays in the field.
            self._draft(*parts_of(self._question.read(self._chosen)))
            typed, self.editor = self.editor, None
            self._list_chosen()
            if entered and typed and typed.text.strip() and self._question.type != "several":
                self._go_on()

        self.editor = Editor("", change, end)

    def _clear(self) -> None:
        if self._question.required and self._sheet.is_logged:
            raise Refused("this question needs an answer; choose another")
        self._draft()

    def _move(self, step: int) -> None:
        self._cursor = (self._cursor + step) % len(self._options)

    def _lock(self, lock: Binding) -> None:
        self._leave()
        lock.action()

    def _read_in_full(self) -> None:
        text = "\n".join(self.panels(self._controller.width)[0].lines)
        self._controller.open(TextPage(self._controller, "In full", [Block("Question", text)]))

    def keys(self) -> list[Binding]:
        question, final, listed = self._question, self._sheet.is_logged, bool(self._options)
        keyed = [(key, n) for n, key in enumerate(option_keys(self._options)) if key]
        runs = [
            "".join(key for key, _ in keyed if test(key)) for test in (str.isdigit, str.isalpha)
        ]
        span = " ".join(f"{run[0]}…{run[-1]}" if run[1:] else run for run in runs if run)
        verb = "tick" if question.type == "several" else "choose"
        bindings = self._below.keys()
        below = [key for key in bindings if key.active and key.names]
        is_last = self._number + 1 == len(self._questions)
        return [
            *(Binding((key,), partial(self._pick, n), final=final) for key, n in keyed),
            Binding.caption(span, "", hint=verb, rank=0, active=listed),
            Binding(("down", "right"), partial(self._move, 1), active=listed),
            Binding(("up", "left"), partial(self._move, -1), active=listed),
            Binding((" ",), lambda: self._pick(self._cursor), active=listed, final=final),
            Binding(("n",), self._add_option, hint="new option", active=question.add_options),
            Binding(("enter",), self._go_on, hint="done" if is_last else "next", final=final),
            Binding(("backspace",), self._clear, hint="clear", rank=3),
            Binding(("tab",), partial(self._turn, 1)),
            Binding(("shift+tab",), partial(self._turn, -1)),
            Binding(("escape", "q", "Q"), self._leave, hint="back", rank=2),
            Binding(("r",), self._read_in_full),
            *(replace(k, action=partial(self._lock, k), hint="") for k in below if "L" in k.names),
            *(key for key in below if key.names[0] in _READING),
        ]

    def panels(self, width: int) -> list[Panel]:
        question, total = self._question, len(self._questions)
        place = f" {self._number + 1} of {total}" if total > 1 else ""
        panel = Panel(f"Question{place}" + (" · required" if question.required else ""), width)
        # The question stays in sight for as long as its first option does.
        panel.owner = 0
        panel.add((safe(question.text), STRONG))
        for row in self._sheet.others(question):
            panel.add(*row, indent=2, hang=2)
        self._add_options(panel)
        panel.owner = -1
        if self.editor:
            lead = "" if question.type == "text" else "new option: "
            panel.add((lead, QUIET), *self.editor.row(), indent=2)
        elif question.add_options:
            panel.add(("n", KEY), ("   an option of your own", QUIET), indent=2)
        elif question.type == "text":
            panel.add(*self._sheet.answer_row(question), indent=2)
        return [panel, *self._below.panels(width)[-1:]]

    def _add_options(self, panel: Panel) -> None:
        cells = [self._option_row(*pair) for pair in enumerate(option_keys(self._options))]
        cell_width = max(map(width_of, cells), default=0) + 1
        is_long = len(cells) > _MOST_IN_ONE_COLUMN
        columns = max(1, (panel.width - 2) // cell_width) if is_long else 1
        panel.focus = -1 if self.editor else self._cursor - self._cursor % columns
        for first in range(0, len(cells), columns):
            *padded, last = cells[first : first + columns]
            panel.owner = first
            panel.add(*(span for cell in padded for span in fit(cell, cell_width)), *last, hang=6)

    def _option_row(self, number: int, key: str) -> Row:
        option, is_many = self._options[number], self._question.type == "several"
        sign = ("☑ " if is_many else "● ") if self._has(option) else ("☐ " if is_many else "○ ")
        cursor = "▸ " if number == self._cursor and not self.editor else "  "
        style = GOOD if self._has(option) else PLAIN
        return (cursor, KEY), (f"{key or ' '} ", KEY), (sign + safe(option), style)

    def choose(self, owner: int | None) -> None:
        if owner is not None and 0 <= owner < len(self._options):
            self._cursor = owner

    def prompt(self) -> Row:
        return (
            ((" enter", KEY), (" ends it; it is saved as you type", PLAIN)) if self.editor else ()
        )

    def title(self) -> tuple[Row, Row]:
        return self._below.title()

    def resize(self, width: int, height: int) -> None:
        self._below.resize(width, height)

    def pane(self) -> list[Row]:
        return self._below.pane()

    def scroll(self, rows: int) -> None:
        self._below.scroll(rows)

    def click(self, row: int) -> None:
        self._below.click(row)

    def status(self) -> str:
        return self._below.status()

    @property
    def may_stack(self) -> bool:
        return self._below.may_stack
