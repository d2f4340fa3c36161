"""The flags that `adapt`, `labels` and `trainer` share."""

import click

offsets_option = click.option(
    "--offsets",
    "unit",
    type=click.Choice(["code-points", "utf-16"]),
    help="What offsets count, which matters after an emoji. [default: found out; on export, code points]",
)
skip_bad_option = click.option(
    "--skip-bad", is_flag=True, help="Go on without the records that are reported."
)
recipe_option = click.option(
    "--recipe",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="paper is MISE's plain recipe, with none of our additions.",
)
