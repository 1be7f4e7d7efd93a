"""What a stored case shows that an import would withhold today. The case's log is not needed."""

from collections.abc import Iterator, Sequence

from blindpane.core.evidence.pairing import group_records, heading_of, read_arguments
from blindpane.core.importers import speech, turns
from blindpane.core.importers.harnesses import harnesses_of
from blindpane.core.importers.records import has_exit_code
from blindpane.core.importers.run import Purpose, Result, ToolCall
from blindpane.core.importers.run_to_case import UNSURE
from blindpane.core.importers.values import decoded, obj
from blindpane.core.study.case import Case, Record

_AGAIN = "import its log again before anyone reviews it"
_ADVICE = '{"type": "advisor_result"'


def words_shown(case: Case, choices: speech.ToolChoices) -> Iterator[tuple[str, str]]:
    """Each such record's id, or none for the task, with what it has and the remedy."""
    if not case.origin or case.origin.format == "table":
        return
    if turns.is_not_all_typed(case.task):
        # Such a run is a harness's own, as when it has a model approve a command.
        remedy = "delete the case" if turns.true_speaker(case.task) else _AGAIN
        yield "", f"the task has a harness's text, as if the user had typed it; {remedy}"
    groups = group_records(case.evidence)
    calls = {group[0].id: _call(group[0]) for group in groups if group[0].kind == "tool_call"}
    harnesses = harnesses_of(case.report.harness, calls.values())
    choices = speech.ToolChoices(choices.speech, {*choices.action, *case.origin.actions})
    for first, *results in groups:
        if call := calls.get(first.id):
            purpose = speech.purpose_of(call, harnesses, choices)
            if any(record.text.startswith(_ADVICE) for record in results):
                purpose = "delegate"
            has = "has an agent's words, in"
            if purpose == "unknown":
                has = "may have an agent's words, in the unknown tool"
            for record in _with_words(call, [first, *results], purpose):
                yield record.id, f"{has} `{call.name}`; {_AGAIN}"
        elif first.kind == "request" and turns.is_not_all_typed(first.text):
            yield first.id, f"has a harness's or an agent's text, as if the user's; {_AGAIN}"


def _call(record: Record) -> ToolCall:
    heading = heading_of(record.title)
    arguments = obj(decoded(record.text)) or read_arguments(record.text) or {"command": record.text}
    return ToolCall("", heading.tool, arguments, by=heading.by)


def _with_words(call: ToolCall, records: Sequence[Record], purpose: Purpose) -> Iterator[Record]:
    if purpose == "act":
        return
    asked, *results = records
    is_plain = purpose == "unknown" and speech.without_prose(call.arguments) == call.arguments
    if asked.text and speech.WITHHELD not in asked.text and not is_plain:
        yield asked
    for record in results:
        is_output = record.status != "observed" or has_exit_code(Result("", record.text))
        if record.text.strip() not in ("", speech.WITHHELD, UNSURE) and not is_output:
            yield record
