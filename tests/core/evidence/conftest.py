import json

import pytest

from blindpane.core.evidence.steps import Steps
from blindpane.core.importers.records import arguments_text
from blindpane.core.study.case import Record


def _steps_of(*calls):
    """Each call is (command, output) or (tool, arguments, output). "!" marks a failed output."""
    records = []
    for call in calls:
        tool, asked, output = call if len(call) == 3 else ("Bash", *call)
        output = output if isinstance(output, str | None) else json.dumps(output)
        status = "absent" if output is None else "failed" if output[:1] == "!" else "observed"
        text = arguments_text(asked)
        records.append(Record(id=f"E{len(records) + 1}", kind="tool_call", title=tool, text=text))
        records.append(
            Record(
                id=f"E{len(records) + 1}",
                kind="tool_response",
                title=tool,
                status=status,
                text=(output or "").removeprefix("!"),
            )
        )
    return Steps(records)


@pytest.fixture(scope="session")
def steps_of():
    return _steps_of
