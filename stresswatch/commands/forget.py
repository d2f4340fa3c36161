"""`stresswatch forget`."""

import click

from streams.stages import wall_clock
from stresswatch.commands.options import settings_options
from stresswatch.settings import Settings
from warehouse import erasure, posts, trends


@click.command()
@click.option("--post", "post_ids", metavar="ID", multiple=True, help="A post's id. Repeatable.")
@click.option(
    "--author", "authors", metavar="NAME", multiple=True, help="An author, as in the posts. Repeatable."
)
@click.option("--platform", metavar="NAME", help="The posts' platform, where several have such an id.")
@settings_options()
def command(
    post_ids: tuple[str, ...], authors: tuple[str, ...], platform: str | None, settings: Settings
) -> None:
    """Remove posts, or all of an author's, with all that was read from them. No replay brings them back."""
    from streams.detection.closing import count_changes

    if not post_ids and not authors:
        raise click.UsageError("Say what to forget, with --post or --author.")
    now = wall_clock()
    with settings.open_store(create=False) as store, store.writing():
        keys = [(post_id, erasure.platform_of(store, post_id, platform)) for post_id in post_ids]
        stored = posts.stored(store, keys)
        unmatched = [f"the id {key[0]!r}" for key in keys if key not in stored]
        removed = erasure.forget_posts(store, keys, now.date())
        for author in authors:
            removed += (count := erasure.forget_author(store, author, now.date()))
            unmatched += [] if count else [f"the author {author!r}"]
        erasure.purge(store)
        count_changes(store, settings.floor, now)
        trends.refresh(store, settings.floor)
    click.echo(f"Removed {removed:,} stored posts. Any that arrive later will be refused.")
    for what in unmatched:
        click.echo(
            f"No stored post has {what}. `stresswatch inspect --json` shows how they are spelt.", err=True
        )
