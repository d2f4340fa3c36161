"""`stresswatch transfer`."""

from pathlib import Path
from typing import Any

import click

from modelserver.bundle import require_free
from stresswatch.commands.options import settings_options
from stresswatch.extras import needing
from stresswatch.post_files import unlabelled_texts
from stresswatch.settings import Settings
from trainer.transfer.encoders import ENCODERS, resolve
from trainer.transfer.inputs import read_posts
from trainer.transfer.tasks import TASKS

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(
    context_settings={"token_normalize_func": lambda token: token.replace("_", "-"), "show_default": True}
)
@click.option("--task", required=True, type=click.Choice([*TASKS, "spans"], case_sensitive=False))
@click.option("--source", required=True, type=_FILE, help="Labelled posts, usually in English.")
@click.option("--target", type=_FILE, help="Posts in the new language. A few dozen labels are enough.")
@click.option("--unlabelled", type=_FILE, help="More posts in the new language, as `run` reads them.")
@click.option(
    "--auxiliary", type=_FILE, multiple=True, help="Labelled posts in a third language. Repeatable."
)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The new bundle's folder."
)
@click.option("--language", metavar="CODE", help="The target's, such as sw. [default: detected]")
@click.option(
    "--encoder",
    help=f"{', '.join(ENCODERS)}, a name on the model hub, or a transferred bundle to add this task to. "
    "[default: xlm-r for spans, else xlm-r-large]",
)
@click.option("--layers", type=click.IntRange(1), help="Encoder layers to keep. [default: three quarters]")
@click.option(
    "--tuned", type=click.IntRange(0), help="Top layers to fine-tune. [default: 2 for spans, else 0]"
)
@click.option(
    "--epochs", type=click.FloatRange(0, 100, min_open=True), default=1.0, help="Of that fine-tuning."
)
@click.option("--method", type=click.Choice(["meta", "fine-tune"]), default="meta")
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="For fine-tuning.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0)
@settings_options("threads")
def command(
    task: str,
    source: Path,
    target: Path | None,
    unlabelled: Path | None,
    auxiliary: tuple[Path, ...],
    out: Path,
    language: str | None,
    encoder: str | None,
    settings: Settings,
    **choices: Any,
) -> None:
    """Build a model for another language, from many source labels and a few of its own.

    The files are JSON Lines of {"text", "label"}; for spans, any label file that `adapt` takes. Target posts
    with no label are self-trained on. docs/languages.md has the rest.
    """
    require_free(out)
    texts = unlabelled_texts(unlabelled) if unlabelled else []
    posts, languages = read_posts(task, [source, *auxiliary], target, texts, language and language.lower())
    with needing("train"):
        from trainer import hardware
        from trainer.transfer.building import Plan, build

    hardware.prepare(choices["device"], settings.threads)
    click.echo(
        f"Transferring {task} to {languages[0]}: {len(posts.source):,} source posts, and "
        f"{len(posts.target):,} labelled and {len(posts.unlabelled):,} unlabelled target posts.",
        err=True,
    )
    plan = Plan(task, resolve(encoder, spans=task == "spans"), threads=settings.threads, **choices)
    build(plan, posts, languages).save(out)
    click.echo(out)
