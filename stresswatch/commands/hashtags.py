"""`stresswatch hashtags`."""

from collections import Counter
from pathlib import Path

import click
import msgspec

from streams.errors import InputError
from streams.sources import ReadOptions
from stresswatch.commands.reading import SOURCE, reading_options
from stresswatch.extras import needing
from stresswatch.media import liwc_option
from stresswatch.post_files import PostFiles
from warehouse.records import Post


@click.command()
@click.argument("files", nargs=-1, required=True, type=SOURCE)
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

    def label_of(post: Post) -> str | None:
        # A repost's hashtags are someone else's.
        usable = (hashtags.without_hashtags(post.text) or post.image) and not post.is_repost
        return hashtags.label(post.text, lexicon, needs_feeling=rule == "default") if usable else None

    source = PostFiles(files, read_options)
    output, tally = click.get_binary_stream("stdout"), Counter[str]()
    for post in source.undeleted(one for one in source.posts() if keep_unlabelled or label_of(one)):
        if label := label_of(post):
            tally[label] += 1
        line = msgspec.structs.asdict(post) | {"text": hashtags.without_hashtags(post.text), "label": label}
        output.write(msgspec.json.encode(line) + b"\n")
    unlabelled = source.read - tally.total()
    if not tally:
        raise InputError(
            f"None of the {unlabelled:,} posts has hashtags that give a label. See docs/media.md."
        )
    labelled = ", ".join(f"{count:,} {label}" for label, count in tally.most_common())
    click.echo(f"Labelled {labelled}. {unlabelled:,} posts got no label.", err=True)
