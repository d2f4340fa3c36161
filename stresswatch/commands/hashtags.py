"""`stresswatch hashtags`."""

from collections import Counter
from pathlib import Path

import click
import msgspec

from streams.errors import InputError
from streams.sources import ReadOptions
from stresswatch.commands.reading import reading_options
from stresswatch.extras import needing
from stresswatch.media import liwc_option, read_posts


@click.command()
@click.argument("files", nargs=-1, required=True)
@liwc_option
@click.option(
    "--rule",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="paper takes any hashtag of one category for stress. The default also needs a negative word in one.",
)
@click.option(
    "--keep-unlabelled", is_flag=True, help="Also print the other posts, as their authors' history."
)
@reading_options
def command(
    files: tuple[str, ...], liwc: Path | None, rule: str, keep_unlabelled: bool, read_options: ReadOptions
) -> None:
    """Label posts by their hashtags, and print them as JSON Lines for `train --media`.

    A label is affection, work, social, physiological, others or none. The hashtags are taken out of the text.
    """
    with needing("media"):
        from trainer.media import hashtags, lexicons

    lexicon = lexicons.liwc_lexicon(liwc) if liwc else lexicons.open_lexicon()
    output, tally = click.get_binary_stream("stdout"), Counter[str | None]()
    for post in read_posts(files, read_options):
        text = hashtags.without_hashtags(post.text)
        usable = (text or post.image) and not post.is_repost  # A repost's hashtags are someone else's.
        label = hashtags.label(post.text, lexicon, needs_feeling=rule == "default") if usable else None
        tally[label] += 1
        if label or keep_unlabelled:
            output.write(
                msgspec.json.encode(msgspec.structs.asdict(post) | {"text": text, "label": label}) + b"\n"
            )
    unlabelled = tally.pop(None, 0)
    if not tally:
        raise InputError(
            f"None of the {unlabelled:,} posts has hashtags that give a label. See docs/media.md."
        )
    labelled = ", ".join(f"{count:,} {label}" for label, count in tally.most_common())
    click.echo(f"Labelled {labelled}. {unlabelled:,} posts got no label.", err=True)
