"""The `stresswatch` command. Subcommands are imported when called, so that `--help` answers at once."""

import atexit
import gc
import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from dashboards.errors import DashboardError
from modelserver.errors import ModelError
from streams.errors import InputError
from warehouse.errors import StoreError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each is the function `command` in the module of its name under stresswatch.commands.
COMMANDS = {
    "demo": "Replay a synthetic stream and print its alerts.",
    "run": "Read posts, store their stressors and raise alerts.",
    "tag": "Print each post's stressors, storing nothing.",
    "inspect": "Show how a file would be read.",
    "alerts": "List the alerts, or acknowledge, resolve or dismiss one.",
    "serve": "Serve the console.",
    "report": "Write an HTML summary of a period.",
    "sql": "Query the store.",
    "catalogue": "List, rename, merge, split and mute stressors.",
    "forget": "Remove a post, or an author's posts, for good.",
    "backtest": "Score the detector on planted stressors, beside its peers.",
    "train": "Build a model from labelled posts.",
    "evaluate": "Score a model on labelled posts.",
    "labels": "List, import and export labelled posts.",
    "adapt": "Teach a model a new stressor from a few labels.",
    "transfer": "Build a model for another language from a few labels.",
    "prompt": "Classify posts, or suggest spans, with a language model.",
    "hashtags": "Label posts by their hashtags, for the cross-media model.",
    "topics": "Find the themes of a file's posts, a stressor or an alert.",
    "questionnaire": "Estimate a consenting cohort's questionnaire answers.",
    "models": "List, compare, promote and roll back models.",
    "trainer": "Take training requests beside a stream.",
    "dashboards": "Write the Grafana dashboards, or push them to Grafana.",
    "publish": "Send posts to the Kafka topic.",
    "worker": "Read the Kafka topic, as one of a group.",
    "triton": "Write a Triton model repository.",
    "backup": "Write the store to a file.",
    "restore": "Fill a store from a backup.",
    "doctor": "Check the set-up and each connection.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Before NumPy loads. Its matrices here are small, and its idle threads spin on the model's cores.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Before torch loads. Beside any other work, spinning threads make training ten times slower.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        return import_module(f"stresswatch.commands.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """From the table, as click would import every command to list them."""
        from click.shell_completion import CompletionItem

        names = [
            CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)
        ]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        # The libraries' many objects live to the end, and searching them for garbage takes half a second.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (DashboardError, InputError, ModelError, StoreError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stresswatch")
def main() -> None:
    """Find what weighs on a community, and learn when something new takes hold."""
