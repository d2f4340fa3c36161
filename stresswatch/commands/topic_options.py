"""The options shared by the commands that fit topics."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import click

from modelserver.bundle import Bundle
from trainer.topics.encoder import FEWEST_TOKENS, shortened
from trainer.topics.fitting import Recipe
from trainer.topics.opening import DEFAULT_ENCODER, open_encoder

_OPTIONS = (
    click.option(
        "--encoder", default=DEFAULT_ENCODER, show_default=True, help="A name on the model hub, or a folder."
    ),
    click.option(
        "--tokens",
        type=click.IntRange(FEWEST_TOKENS, 128),
        help="How much of a post the encoder reads.  [default: 128, and less beyond 6,250 posts]",
    ),
    click.option(
        "--method",
        type=click.Choice(["graph", "bertopic"]),
        default=Recipe.method,
        show_default=True,
        help="Cluster the graph of neighbours, or run the BERTopic library's UMAP and HDBSCAN.",
    ),
    click.option("--max-topics", type=click.IntRange(2, Recipe.most), default=Recipe.most, show_default=True),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=Recipe.seed, show_default=True),
)


class Finding(NamedTuple):
    encoder: str
    tokens: int | None
    recipe: Recipe

    def open_encoder(self, posts: int) -> Bundle:
        whole = open_encoder(self.encoder)
        encoder = shortened(whole, posts, self.tokens)
        if not self.tokens and (window := encoder.architecture.window) < whole.architecture.window:
            click.echo(f"To be quick, the encoder reads {window} tokens of a post. See --tokens.", err=True)
        return encoder


def finding_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as one argument, `finding`."""

    @functools.wraps(command)
    def wrapper(
        encoder: str, tokens: int | None, method: str, max_topics: int, seed: int, **rest: Any
    ) -> None:
        command(finding=Finding(encoder, tokens, Recipe(method, max_topics, seed=seed)), **rest)

    decorated: Callable[..., None] = wrapper
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
