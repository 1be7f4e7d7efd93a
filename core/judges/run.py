"""Having a model or a program review a study."""

import threading
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AsyncExitStack
from typing import Any

from blindpane.core.base.errors import BlindpaneError
from blindpane.core.base.progress import counted
from blindpane.core.freezing import frozen_prompt_version
from blindpane.core.judges.attachments import attach
from blindpane.core.judges.judge import Judge, make_judge
from blindpane.core.judges.options import RETRIES, TIMEOUT, RunOptions
from blindpane.core.judges.pacing import on_own_thread
from blindpane.core.judges.progress import Progress
from blindpane.core.judges.prompt_texts import WORDINGS, latest_version
from blindpane.core.judges.prompts import Prompt, SchemaMode, findings_prompt, with_images
from blindpane.core.judges.questions import for_first_request, with_questions
from blindpane.core.judges.retries import Asker
from blindpane.core.judges.scheduler import RunResult, Scheduler
from blindpane.core.judges.secrets_warning import secrets_warning
from blindpane.core.review.protocol import Review
from blindpane.core.review.workload import Workload
from blindpane.core.storage.events import FIRST_PROMPT, Call
from blindpane.core.storage.folder import StrPath, Study
from blindpane.core.storage.image_store import StudyImages
from blindpane.core.storage.session_files import logs_of
from blindpane.core.study.assignment import in_order


def review_with_model(
    study: StrPath,
    name: str,
    model: str | None = None,
    *,
    command: str | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    max_tokens: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    schema: SchemaMode | None = None,
    images: bool = False,
    condition: str | None = None,
    only: Collection[str] | None = None,
    limit: int | None = None,
    repeats: int = 1,
    compare: bool = True,
    ask_again: bool = False,
    jobs: int = 1,
    retries: int = RETRIES,
    timeout: float = TIMEOUT,
    token_budget: int | None = None,
    scripted: bool = False,
) -> RunResult:
    """Have `model` ("openai:NAME" or "anthropic:NAME") or `command` review a study as `name`.

    The arguments are those of `blindpane review`; `only` takes case ids. A reviewer's failures
    are recorded and counted in the result, not raised. Calling again goes on from what is recorded.
    """
    judge = make_judge(
        model,
        command,
        base_url=base_url,
        api_key_env=api_key_env,
        max_tokens=max_tokens,
        parameters=parameters,
        schema=schema,
        images=images,
    )
    options = RunOptions(
        condition=condition,
        only=only,
        limit=limit,
        repeats=repeats,
        compare=compare,
        ask_again=ask_again,
        jobs=jobs,
        retries=retries,
        timeout=timeout,
        token_budget=token_budget,
        scripted=scripted,
    )
    opened, stop = Study(study), threading.Event()
    if warning := secrets_warning(opened, name, options):
        warnings.warn(warning, stacklevel=2)
    result = run_judge(opened, name, judge, options=options, on_progress=lambda _: None, stop=stop)
    if stop.is_set():
        raise KeyboardInterrupt
    return result


def run_judge(
    study: Study,
    name: str,
    judge: Judge,
    options: RunOptions,
    on_progress: Callable[[Progress], object],
    stop: threading.Event,
) -> RunResult:
    """Run until the work is done or `stop` is set, which Ctrl-C does."""
    judge.check()
    version = _prompt_version(study, name)

    async def run() -> RunResult:
        async with AsyncExitStack() as stack:
            # All are opened first, so that a refusal comes before anything is paid for.
            reviews = [
                stack.enter_context(
                    Review(
                        study,
                        name,
                        condition=condition,
                        kind=options.kind,
                        model=judge.name,
                        takeover=options.takeover,
                        only=options.cases(study),
                    )
                )
                for condition in options.conditions(study)
            ]
            _require_same_model(reviews, judge)
            send = await stack.enter_async_context(judge.connect(reviews[0].header.reviewer))
            earlier = (call for review in reviews for call in review.history.calls)
            asker = Asker(judge, send, options, earlier=earlier)
            scheduler = Scheduler(
                reviews, judge, asker, options, prompt_version=version, on_progress=on_progress
            )
            return await scheduler.run(stop)

    return on_own_thread(run(), stop)


def _prompt_version(study: Study, name: str) -> int:
    """The frozen wording, else the one that the judge has answered, so an upgrade changes none."""
    if frozen := frozen_prompt_version(study):
        return frozen
    answered = {
        event.prompt or FIRST_PROMPT
        for log in logs_of(study, name)
        for event in log.events
        if isinstance(event, Call) and event.outcome == "ok"
    }
    return max(answered.intersection(WORDINGS), default=latest_version())


def _require_same_model(reviews: list[Review], judge: Judge) -> None:
    """One name never mixes two models' answers. A command line tells too little to hold it to."""
    for review in reviews:
        for other in review.history.models:
            if other != judge.name and {other.split(":")[0], judge.provider} != {"command"}:
                raise BlindpaneError(
                    f"{review.writer.path}: holds answers from {other}; use another name"
                )


def first_prompts(
    study: Study,
    name: str,
    judge: Judge,
    options: RunOptions,
    on_unreadable: Callable[[str], object],
) -> Iterator[tuple[str, Prompt]]:
    """The blind requests with their conditions, in order. Nothing is sent or written."""
    conditions = options.conditions(study)
    guidelines, version = study.settings.guidelines, _prompt_version(study, name)
    images, questions = StudyImages(study), for_first_request(study.settings.questions)
    mine = options.cases(study).intersection(
        Workload(study).cases_for(name, options.kind, conditions[0])
    )
    wanted = in_order(study.settings.seed, name, mine)[: options.limit]
    for case_id in counted("Writing prompts", wanted):
        try:
            case = study.case(case_id)
        except BlindpaneError:
            on_unreadable(study.alias(case_id))
            continue
        for condition in conditions:
            view = study.view(case_id, condition, case)
            prompt = findings_prompt(view, guidelines, judge.schema, version=version)
            prompt = with_questions(prompt, questions, judge.schema)
            if judge.sees_images:
                prompt = with_images(prompt, attach(images, view))
            yield condition, prompt
