"""What a lead should know when a model joins a study that people review."""

from contextlib import suppress

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.names import identity
from blindpane.core.storage.draws import Sampling
from blindpane.core.storage.events import Lock
from blindpane.core.storage.folder import Study
from blindpane.core.storage.log_format import read_log
from blindpane.core.storage.session_files import headers


def voting_notice(study: Study, name: str, sampling: Sampling, condition: str) -> list[str]:
    """Empty for a judge, and where no person's label could be disputed."""
    if sampling.is_judge(name) or not (sampling.draws or _people_began(study, sampling, condition)):
        return []
    others = [judge for judge in study.settings.judges if identity(judge) != identity(name)]
    judges = ", ".join(f'"{judge}"' for judge in (*others, name))
    return [
        f"People review this study, and {name} votes beside them: where it differs, a claim is "
        "disputed and has no final label until someone rules. To have it scored and not vote, "
        f"make it a judge: put judges = [{judges}] at the top of {study.settings_path}, "
        "now or later."
    ]


def _people_began(study: Study, sampling: Sampling, condition: str) -> bool:
    for path, header in headers(study).items():
        is_person = header.kind != "model" and not sampling.is_judge(header.reviewer)
        if is_person and (header.role, header.condition) == ("reviewer", condition):
            # Someone else's damaged file never stops a review.
            with suppress(BlindpaneError):
                log = read_log(path)
                if log and any(isinstance(event, Lock) for event in log.events):
                    return True
    return False
