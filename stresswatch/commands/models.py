"""`stresswatch models`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from modelserver.bundle import Bundle
from modelserver.errors import ModelError
from streams.stages import wall_clock
from stresswatch.commands.options import settings_options
from stresswatch.learning import Learning
from stresswatch.models import open_bundle
from stresswatch.printing import echo_lines, echo_table
from stresswatch.serving import open_lineage
from stresswatch.settings import Settings
from trainer.labelled import Labelled
from trainer.loop import gate
from trainer.loop.lineage import Lineage
from trainer.loop.stored import as_posts, readable_labels, recent_texts
from warehouse import models
from warehouse.models import Check, Version


@click.group(invoke_without_command=True)
@settings_options("model")
def command(settings: Settings) -> None:
    """List, compare, promote and roll back the models that descend from --model. Alone, it lists them."""
    context = click.get_current_context()
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: context.params}
    else:
        _list(settings, as_json=False)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, with the gate's checks.")
@settings_options("model")
def list_models(as_json: bool, settings: Settings) -> None:
    """List the models, oldest first, with the gate's verdicts."""
    _list(settings, as_json)


@command.command()
@click.argument("first")
@click.argument("second", required=False)
@settings_options("model", "threads")
def compare(first: str, second: str | None, settings: Settings) -> None:
    """Score two models in int8, or one beside the serving one. Each is an id, or what --model takes."""
    with _lineage(settings) as lineage:
        names = (first, second) if second else (lineage.serving().id, first)
        known = {version.id: version for version in models.list_versions(lineage.store, lineage.line)}
        one, two = (lineage.bundle(known[x]) if x in known else open_bundle(x, settings.data) for x in names)
        evidence = gate.Evidence(
            new=_held_out(lineage, one), unlabelled=recent_texts(lineage.store, one.card.languages)
        )
    _echo_checks(gate.compare(one, two, evidence, settings.threads), one.model_id, two.model_id)


@command.command()
@click.argument("model_id", metavar="ID_OR_FOLDER")
@click.option("--force", is_flag=True, help="Promote it even if the gate refuses.")
@settings_options("model", "language_models", "threads")
def promote(model_id: str, force: bool, settings: Settings) -> None:
    """Serve a listed model, or a bundle that `adapt` wrote. Running streams follow within seconds."""
    with _lineage(settings) as lineage:
        if Path(model_id).is_dir() or os.sep in model_id:
            model_id = lineage.adopt(Bundle.load(Path(model_id)), wall_clock()).id
        if (version := lineage.find(model_id)).parent and not force:
            _require_pass(lineage, version, settings)
        _settle(lineage, lineage.promote(model_id, wall_clock()), settings)


@command.command()
@settings_options("model", "language_models", "threads")
def rollback(settings: Settings) -> None:
    """Undo the latest promotion. Again, it undoes the one before."""
    with _lineage(settings) as lineage:
        _settle(lineage, models.roll_back(lineage.store, lineage.line, wall_clock()), settings)


@contextmanager
def _lineage(settings: Settings) -> Iterator[Lineage]:
    with settings.open_store() as store:
        yield open_lineage(store, settings)


def _list(settings: Settings, as_json: bool) -> None:
    with _lineage(settings) as lineage:
        versions = models.list_versions(lineage.store, lineage.line)
        serving, verdicts = lineage.serving(), models.verdicts(lineage.store)
    rows = []
    for version in versions:
        verdict = verdicts.get(version.id)
        row = {name: getattr(version, name) for name in ("id", "name", "parent", "created", "labels")}
        row |= {"serving": version == serving, "folder": str(lineage.folder(version))}
        row["gate"] = verdict and verdict.reason
        rows.append(row | {"checks": [check._asdict() for check in verdict.checks] if verdict else []})
    if as_json:
        echo_lines(rows)
        return
    cells = (
        (
            "*" if r["serving"] else "",
            r["id"],
            r["name"],
            r["parent"],
            f"{r['created']:%Y-%m-%d %H:%M}",
            r["gate"] or "",
        )
        for r in rows
    )
    echo_table(("serving", "id", "name", "parent", "created (UTC)", "gate"), cells)


def _held_out(lineage: Lineage, model: Bundle) -> list[Labelled]:
    return as_posts([x for x in readable_labels(lineage.store, model.card.languages) if x.held_out])


def _require_pass(lineage: Lineage, version: Version, settings: Settings) -> None:
    """A model that has never been through the gate goes through now."""
    store = lineage.store
    if (verdict := models.verdicts(store).get(version.id)) is None:
        serving = lineage.bundle(lineage.serving())
        evidence = gate.Evidence(earlier=_held_out(lineage, serving))
        verdict = gate.judge(serving, lineage.bundle(version), evidence, wall_clock(), settings.threads)
        models.save_verdict(store, verdict)
    if not verdict.passed:
        raise ModelError(f"{verdict.reason} To serve it all the same, give --force.")
    click.echo(verdict.reason, err=True)


def _settle(lineage: Lineage, version: Version, settings: Settings) -> None:
    click.echo(f"Serving {version.id}.")
    click.echo("Reading recent posts again. If you stop this, the next run goes on with it.", err=True)
    click.echo(f"Read {Learning(lineage.store, settings).reread():,} posts again.", err=True)


def _echo_checks(checks: Sequence[Check], first: str, second: str) -> None:
    titles = {
        "new labels": "held-out labels, word F1",
        "old stressors": "synthetic old stressors, word F1",
        "other posts": "other recent posts, agreement of spans",
        "other heads": "other heads, least agreement",
    }
    rows = (
        (titles[check.name], check.posts, f"{check.before:.3f}", f"{check.after:.3f}")
        for check in checks
        if check.name in titles
    )
    echo_table(("score", "posts", first, second), rows)
