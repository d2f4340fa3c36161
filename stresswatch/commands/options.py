"""The flags that stand for settings."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

_FLAGS: dict[str, dict[str, Any]] = {
    "config": {
        "type": click.Path(exists=True, dir_okay=False, path_type=Path),
        "help": "A TOML file of settings. [default: stresswatch.toml, if there is one]",
    },
    "data": {
        "type": click.Path(file_okay=False, path_type=Path),
        "help": "The folder of the store and the models. [default: the user's data folder]",
    },
    "model": {"help": "fast, accurate, or a bundle's folder. [default: fast]"},
    "language_models": {
        "name": "language-model",
        "multiple": True,
        "metavar": "FOLDER",
        "help": "A bundle that reads the posts in its own language. Repeatable.",
    },
    "media_model": {"metavar": "FOLDER", "help": "A cross-media model, which also reads images and counts."},
    "images": {"metavar": "FOLDER", "help": "Where the files that the posts name as `image` lie."},
    "threads": {"type": int, "help": "Cores for the model. [default: all]"},
    "device": {"type": click.Choice(["cpu", "cuda"]), "help": "Where the model runs. [default: cpu]"},
    "floor": {"type": int, "help": "The fewest authors that an alert or a name may stand on. [default: 3]"},
    "false_alerts_per_year": {
        "type": float,
        "help": "The false alerts a year that you will bear. [default: 6]",
    },
    "trainer": {
        "is_flag": True,
        "default": None,
        "help": "Start a trainer whenever a training request waits. [default: on]",
    },
    "kafka_brokers": {"metavar": "HOST:PORT", "help": "Kafka's brokers, with commas between them."},
    "kafka_topic": {"metavar": "NAME", "help": "The topic of posts. [default: stresswatch-posts]"},
    "metrics_host": {"metavar": "HOST", "help": "Where /metrics and /readyz listen. [default: 127.0.0.1]"},
    "metrics_port": {"type": int, "help": "Their port. [default: 9464]"},
    "clinical": {
        "is_flag": True,
        "default": None,
        "help": "Also keep the depression and suicidal ideation readings.",
    },
}


def refuse_flags(mode: str, *names: str) -> None:
    """Stops if one of these was given, so that a flag of the command's other mode is not quietly ignored."""
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[0]} does not go with {mode}.")


def settings_options(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command --config, --data and the named flags, and hands it `settings` in their place."""
    flags = ("config", "data", *names)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_settings(**arguments: Any) -> None:
            from stresswatch.settings import load_settings

            settings = load_settings(**{name: arguments.pop(name) for name in flags})
            command(settings=settings, **arguments)

        decorated: Callable[..., None] = with_settings
        for name in reversed(flags):
            options = dict(_FLAGS[name])
            flag = options.pop("name", name.replace("_", "-"))
            spelt = f"--{flag}/--no-{flag}" if options.get("is_flag") else f"--{flag}"
            decorated = click.option(spelt, name, **options)(decorated)
        return decorated

    return decorate
