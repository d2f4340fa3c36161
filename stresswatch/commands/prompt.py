"""`stresswatch prompt`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from streams.errors import InputError
from streams.sources import ReadOptions
from streams.words import scrub
from stresswatch.commands.labels import check_alert
from stresswatch.commands.options import refuse_flags, settings_options
from stresswatch.commands.reading import SOURCE, reading_options
from stresswatch.extras import needing
from stresswatch.post_files import PostFiles
from stresswatch.settings import Settings
from trainer.loop import formats
from trainer.prompting.answers import ask
from trainer.prompting.prompts import Answer, Backend, Prompt, Shot, draw, span_shot
from trainer.prompting.wording import ANSWERS, SPANS, read_wording
from trainer.transfer.tasks import TASKS, read_examples
from warehouse import labels
from warehouse.records import Post
from warehouse.store import Store

_SHOTS = 4


def _parameters(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
    try:
        return {name: msgspec.json.decode(value) for name, value in (each.split("=", 1) for each in values)}
    except (ValueError, msgspec.DecodeError):
        raise click.BadParameter("""write NAME=JSON, such as seed=1 or 'verbosity="low"'.""") from None


@click.command(
    context_settings={"token_normalize_func": lambda token: token.replace("_", "-"), "show_default": True}
)
@click.argument("files", nargs=-1, type=SOURCE)
@click.option("--task", type=click.Choice(list(ANSWERS)), help="[default: stress; with --queue, spans]")
@click.option("--model", required=True, help="A language model's folder, or its name on the hub or endpoint.")
@click.option("--prompts", default="en", metavar="en|sw|FILE", help="The language of the prompt.")
@click.option(
    "--examples",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Labelled posts to draw examples from. Without it the prompt is zero-shot.",
)
@click.option("--shots", type=click.IntRange(1, 64), help=f"How many examples. [default: {_SHOTS}]")
@click.option("--seed", default=0, help="Of the draw of examples.")
@click.option("--instructions", is_flag=True, help="Begin with the task's definition and constraints.")
@click.option("--queue", is_flag=True, help="Suggest spans for the posts that wait for a label.")
@click.option("--alert", metavar="ID", help="With --queue, only this alert's posts.")
@click.option(
    "--endpoint",
    metavar="URL",
    help="Send posts and examples to this OpenAI-compatible API, with the key in STRESSWATCH_ENDPOINT_KEY.",
)
@click.option("--per-minute", type=click.IntRange(1), default=60, help="Requests, retries included.")
@click.option("--retries", type=click.IntRange(0), default=5, help="For each post.")
@click.option("--timeout", type=click.IntRange(1, 3600), default=60, help="Seconds for each request.")
@click.option(
    "--parameter",
    "parameters",
    metavar="NAME=JSON",
    multiple=True,
    callback=_parameters,
    help="A field of each request, or null to drop one. Repeatable.",
)
@settings_options("threads")
@reading_options
def command(
    files: tuple[str, ...],
    task: str | None,
    model: str,
    prompts: str,
    examples: Path | None,
    shots: int | None,
    seed: int,
    instructions: bool,
    queue: bool,
    alert: str | None,
    endpoint: str | None,
    settings: Settings,
    read_options: ReadOptions,
    **connection: Any,
) -> None:
    """Ask a language model about each post in FILES, and print one JSON line for each.

    The model runs on this machine unless you give --endpoint. Its answers are model-labelled. One that is
    unusable is counted, and never guessed.
    """
    task = task or (SPANS if queue else "stress")
    for is_wrong, message in (
        (bool(files) == queue, "Give either files of posts or --queue."),
        (queue and task != SPANS, "--queue suggests spans. Leave out --task."),
        (alert and not queue, "--alert goes with --queue."),
        (shots and not examples, "--shots needs --examples."),
        (not model.strip(), "--model is empty."),
    ):
        if is_wrong:
            raise click.UsageError(message)
    if endpoint is None:
        refuse_flags("a model on this machine. Add --endpoint", *connection)
    else:
        refuse_flags("--endpoint", "threads")
    if queue:
        refuse_flags("--queue", *vars(read_options))
    prompt = Prompt(read_wording(prompts, task), instructed=instructions)
    if examples:
        prompt = prompt._replace(shots=draw(_pool(examples, task, prompt), shots or _SHOTS, seed))

    def connect() -> Callable[[str], Answer]:
        backend = _backend(model, endpoint, connection, settings.threads)
        return lambda text: ask(backend, prompt, scrub(text))

    if queue:
        with settings.open_store(create=False) as store:
            _sum_up(_suggest(store, alert, model, connect))
        return
    posts = PostFiles(files, read_options).posts()
    _sum_up(_print_answers(posts, task, model, connect()))


def _pool(path: Path, task: str, prompt: Prompt) -> list[Shot]:
    wording = prompt.wording
    if task == SPANS:
        return [span_shot(wording, scrub(one.text), one.spans) for one in formats.read(path).labels]
    return [
        Shot(scrub(one.text), wording.words[TASKS[task][one.label]], one.label)
        for one in read_examples(path, task)
        if one.label is not None
    ]


def _backend(model: str, endpoint: str | None, connection: dict[str, Any], threads: int | None) -> Backend:
    if endpoint is not None:
        with needing("prompt"):
            from trainer.prompting.endpoint import Endpoint
        return Endpoint(endpoint, model, **connection)
    with needing("train"):
        from trainer import hardware
        from trainer.prompting.local import LocalModel
    hardware.prepare(threads=threads)
    return LocalModel(model)


def _print_answers(
    posts: Iterable[Post], task: str, model: str, answer_to: Callable[[str], Answer]
) -> Iterator[Answer]:
    """A line has no `text` and no `spans`, so that no command can read it as a person's label."""
    output = click.get_binary_stream("stdout")
    for post in posts:
        answer = answer_to(post.text)
        line = {"id": post.id, "task": task, **_fields(task, answer, post.text)}
        output.write(msgspec.json.encode(line | {"model_labelled_by": model}) + b"\n")
        output.flush()
        yield answer


def _fields(task: str, answer: Answer, text: str) -> dict[str, Any]:
    if task == SPANS:
        spans = [
            {"start": start, "end": end, "text": text[start:end]} for start, end, *_ in answer.spans or ()
        ]
        return {"suggested_spans": None if answer.unusable else spans, "unusable": answer.unusable}
    scores = answer.scores and {label: round(score, 4) for label, score in answer.scores.items()}
    return {"label": answer.label, "scores": scores, "unusable": answer.unusable}


def _suggest(
    store: Store, alert: str | None, model: str, connect: Callable[[], Callable[[str], Answer]]
) -> Iterator[Answer]:
    check_alert(store, alert)
    if not (posts := labels.waiting(store, alert)):
        click.echo("No posts are waiting for a label.", err=True)
        return
    answer_to = connect()
    for post in posts:
        answer = answer_to(post.text)
        if answer.spans is not None:
            labels.suggest(store, post.id, answer.spans, model)
        yield answer


def _sum_up(answers: Iterator[Answer]) -> None:
    """Also when the run is cut short, so that the user knows how far it got."""
    reasons = Counter[str | None]()
    try:
        for answer in answers:
            reasons[answer.unusable] += 1
    finally:
        usable = reasons.pop(None, 0)
        if usable or reasons:
            why = "".join(f"\n  {reason}: {count:,}" for reason, count in reasons.most_common())
            click.echo(
                f"Model-labelled {usable:,} posts. Unusable answers: {reasons.total():,}.{why}", err=True
            )
    if reasons and not usable:
        raise InputError("No answer was usable. Try --examples and --instructions, or another --model.")
