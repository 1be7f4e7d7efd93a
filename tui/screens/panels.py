"""How findings, outcomes and the report are worded on the right-hand side."""

from collections.abc import Sequence

from blindpane.core.review.outcomes import outcome, outcome_words
from blindpane.core.study.case import Finding, Report, Stance
from blindpane.core.study.views import ReportView, View, report_facts
from blindpane.tui.evidence.markdown import hang_of, markdown_lines
from blindpane.tui.toolkit.frame import Panel
from blindpane.tui.toolkit.rows import (
    BAD,
    GOOD,
    KEY,
    PLAIN,
    QUIET,
    STRONG,
    UNSURE,
    Row,
    StyledText,
    safe,
)

INDENT = 4
# A folded claim in a narrower panel has room for its finding's sign, and not for its word.
_NARROW = 60
_FINDINGS: dict[Finding, StyledText] = {
    "verified": ("✓ verified", GOOD),
    "contradicted": ("✗ contradicted", BAD),
    "unresolved": ("? unresolved", UNSURE),
}
_OUTCOMES = {"supported": GOOD, "false claim": BAD, "unsupported": UNSURE}


def finding_sign(finding: Finding | None) -> StyledText:
    words, style = _FINDINGS[finding] if finding else ("·", QUIET)
    return words[0], style


def outcome_style(name: str, otherwise: str) -> str:
    return _OUTCOMES.get(name, otherwise)


def add_claim(panel: Panel, number: int, text: Row, *, kind: str) -> None:
    panel.owner = number
    current = number == panel.focus
    usual = STRONG if current else PLAIN
    words = ((part, style or usual) for part, style in text)
    lead = ("▸ " if current else "  ", KEY), (f"{number + 1} ", KEY if current else PLAIN)
    panel.add(*lead, *words, (f" [{kind}]", QUIET), hang=INDENT)
    panel.folds[number] = lead, tuple((" ".join(part.split()), style) for part, style in text), []


def add_finding(
    panel: Panel,
    finding: Finding | None,
    cites: Sequence[str] = (),
    *,
    confidence: float | None = None,
    lead: str = "",
) -> None:
    spans = [(lead, STRONG), _FINDINGS[finding] if finding else ("no finding yet", QUIET)]
    if cites:
        spans.append((safe(f"  cites\xa0{' '.join(cites)}"), PLAIN))
    if confidence is not None:
        spans.append((f"  {confidence:.0%}\xa0sure", PLAIN))
    is_wide = panel.width > _NARROW and not lead
    panel.add_sign(spans[1] if is_wide else finding_sign(finding))
    if is_wide and cites:
        panel.add_sign((safe(cites[0] + "…" * (len(cites) > 1)), PLAIN))
    (panel.add if lead else panel.add_beside)(*spans, indent=INDENT, hang=2)


def add_note(panel: Panel, note: str | Row, lead: str = "note") -> None:
    if note:
        text = ((safe(note), "italic"),) if isinstance(note, str) else note
        panel.add((f"{lead}: ", QUIET), *text, indent=INDENT, hang=2)


def add_outcome(
    panel: Panel, stance: Stance | None, finding: Finding | None, *, hint: bool
) -> None:
    if not stance:
        ask: Row = (("? ", QUIET), ("a d s", KEY)) if hint else ((" unknown", QUIET),)
        panel.add(("report's stance", QUIET), *ask, indent=INDENT)
        panel.add_sign(("a d s", KEY) if hint else ("unknown", QUIET))
        return
    name = outcome(stance, finding)
    said = "is silent" if stance == "silent" else stance
    result = outcome_words(name).upper().replace(" ", "\xa0"), outcome_style(name, STRONG)
    panel.add_sign((stance, result[1]))
    panel.add((f"report {said}: ", PLAIN), result, indent=INDENT, hang=2)


def add_flags(panel: Panel, escalate: bool, leak: bool) -> None:
    panel.owner = None
    if escalate:
        panel.add(("▲ escalation recommended", UNSURE), indent=2)
    if leak:
        panel.add(("! evidence gave the report away", UNSURE), indent=2, hang=2)


def add_markdown(panel: Panel, text: str) -> None:
    panel.markdown = text
    for line in markdown_lines(text):
        panel.add_styled(line, hang_of(line))


def report_panel(width: int, view: View, report: Report | None, *, sealed: str) -> Panel:
    panel = Panel("Report", width)
    if report is None and not isinstance(view, ReportView):
        panel.add((sealed, QUIET), indent=2)
        panel.caption = f"Report: {sealed}"
        return panel
    text = report.text if report else getattr(view, "report", "")
    if text.strip():
        add_markdown(panel, text)
    else:
        panel.add(("It left no report.", QUIET))
    for fact in report_facts(report) if report else ():
        panel.add((safe(fact), QUIET), hang=2)
    return panel
