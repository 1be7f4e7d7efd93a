"""`review`: a person on the screen, or a model."""

from typing import Annotated, Any, Literal

import typer

from blindpane.cli.launch import review_on_screen
from blindpane.cli.options import ConditionName, Name, Scripted, StudyPath, Takeover
from blindpane.core.base.errors import BlindpaneError
from blindpane.core.storage.folder import Study


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def review(
    context: typer.Context,
    study: StudyPath,
    name: Name,
    condition: ConditionName = None,
    takeover: Takeover = False,
    scripted: Scripted = False,
    model: Annotated[
        str | None,
        _option("--model", "PROVIDER:NAME", "A model reviews: openai:NAME or anthropic:NAME."),
    ] = None,
    command: Annotated[
        str | None, _option("--command", "CMD", "A program reviews. It is run without a shell.")
    ] = None,
    base_url: Annotated[
        str | None,
        _option("--base-url", "URL", "Another server: OpenRouter, vLLM, Ollama or llama.cpp."),
    ] = None,
    api_key_env: Annotated[
        str | None, _option("--api-key-env", "VARIABLE", "The variable that holds the key.")
    ] = None,
    max_tokens: Annotated[
        int | None, _option("--max-tokens", "N", "The cap on one answer, reasoning included.")
    ] = None,
    temperature: Annotated[
        float | None, _option("--temperature", "T", "By default, none is sent.")
    ] = None,
    param: Annotated[
        list[str] | None, _option("--param", "NAME=JSON", "Another field of each request.")
    ] = None,
    schema: Annotated[
        Literal["ids", "shape", "off"] | None,
        _option(
            "--schema",
            "ids|shape|off",
            "What the schema holds answers to. [default: ids; shape for anthropic:]",
        ),
    ] = None,
    images: Annotated[
        bool, _option("--images", None, "Send the cases' images too, with any secrets in them.")
    ] = False,
    jobs: Annotated[int | None, _option("--jobs", "N", "Requests at a time. [default: 1]")] = None,
    limit: Annotated[
        int | None, _option("--limit", "N", "Take only N more cases, in each condition.")
    ] = None,
    token_budget: Annotated[
        int | None, _option("--token-budget", "N", "Stop once this run has spent N tokens.")
    ] = None,
    repeats: Annotated[
        int | None, _option("--repeats", "N", "Ask for findings N times. The first is locked.")
    ] = None,
    no_compare: Annotated[
        bool, _option("--no-compare", None, "Lock findings, and leave out the second request.")
    ] = False,
    ask_again: Annotated[
        bool, _option("--ask-again", None, "Ask again after invalid results and permanent errors.")
    ] = False,
    retries: Annotated[
        int | None, _option("--retries", "N", "Further tries when a server is busy. [default: 3]")
    ] = None,
    timeout: Annotated[
        float | None, _option("--timeout", "SECONDS", "For one attempt. [default: 600]")
    ] = None,
    dry_run: Annotated[
        bool, _option("--dry-run", None, "Print the exact prompts, and send nothing.")
    ] = False,
    plain: Annotated[
        bool, _option("--plain", None, "Print plain progress, even in a terminal.")
    ] = False,
    watch_as: Annotated[
        str | None, _option("--watch-as", "NAME", "Mark the cases that you watch as seen by you.")
    ] = None,
) -> None:
    """Review cases blind: lock a finding for each claim, then see the report.

    With --model or --command, a model or a program reviews, in every condition unless --condition
    names one. It exits 1 if a case is left without a valid answer.
    """
    if model is None and command is None:
        _refuse_model_options(context.params)
        review_on_screen(
            Study(study),
            name,
            condition=condition,
            limit=limit,
            takeover=takeover,
            scripted=scripted,
        )
        return

    # Imported here, so that a person's start does not wait for it.
    from blindpane.cli import model_review
    from blindpane.core.judges.judge import make_judge
    from blindpane.core.judges.options import RETRIES, TIMEOUT, RunOptions

    judge = make_judge(
        model,
        command,
        base_url=base_url,
        api_key_env=api_key_env,
        max_tokens=max_tokens,
        parameters=model_review.parse_parameters(param or [], temperature),
        schema=schema,
        images=images,
    )
    options = RunOptions(
        condition=condition,
        limit=limit,
        repeats=1 if repeats is None else repeats,
        compare=not no_compare,
        ask_again=ask_again,
        jobs=1 if jobs is None else jobs,
        retries=RETRIES if retries is None else retries,
        timeout=TIMEOUT if timeout is None else timeout,
        token_budget=token_budget,
        scripted=scripted,
        takeover=takeover,
    )
    if dry_run:
        model_review.show_prompts(Study(study), name, judge, options)
    else:
        model_review.run_model(
            Study(study), name, judge, options=options, plain=plain, watcher=watch_as
        )


def _refuse_model_options(given: dict[str, Any]) -> None:
    """Ignoring --dry-run would start a real session that was not meant."""
    for option, value in given.items():
        is_set = value is not False and value not in (None, (), [])
        if is_set and option not in ("study", "name", "condition", "limit", "takeover", "scripted"):
            flag = option.replace("_", "-")
            raise BlindpaneError(f"--{flag} is for a model's review; add --model or --command")
