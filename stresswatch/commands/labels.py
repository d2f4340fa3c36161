"""`stresswatch labels`."""

from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec.structs import replace

from stresswatch.commands.label_options import offsets_option, skip_bad_option
from stresswatch.commands.options import settings_options
from stresswatch.printing import echo_table
from stresswatch.settings import Settings
from trainer.loop import formats
from trainer.loop.offsets import Unit
from warehouse import alerts, labels, training
from warehouse.labels import Label
from warehouse.store import Store

_alert_option = click.option("--alert", metavar="ID", help="Only this alert's posts.")
_queue_option = click.option(
    "--queue", is_flag=True, help="The posts that wait for a label, with suggested spans."
)


@click.group(invoke_without_command=True)
@settings_options()
def command(settings: Settings) -> None:
    """List, import, export and remove labelled posts. Alone, it counts them by alert."""
    context = click.get_current_context()
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: context.params}
        return
    sql = """
    SELECT alert, stressor, labelled, waiting
    FROM (SELECT alert, count() AS labelled FROM labels GROUP BY alert) AS l
    FULL JOIN (
        SELECT alert, waiting FROM label_queue
        WHERE alert IN (SELECT id FROM alerts WHERE state != 'dismissed')
    ) AS q USING alert
    LEFT JOIN (SELECT id AS alert, stressor FROM alerts) AS a USING alert ORDER BY alert"""
    with settings.open_store(create=False) as store:
        rows = [(alert or "(none)", *rest) for alert, *rest in store.rows(sql)]
    echo_table(("alert", "stressor", "labelled", "waiting"), rows)


@command.command("list")
@_alert_option
@_queue_option
@settings_options()
def list_labels(alert: str | None, queue: bool, settings: Settings) -> None:
    """List the labels and their spans, oldest first."""
    rows = (
        (
            label.id,
            f"{label.time:%Y-%m-%d}",
            label.alert,
            _use(label, queue),
            ", ".join(label.text[mark.start : mark.end] for mark in label.spans),
        )
        for label in _chosen(settings, alert, queue, prompted=True)
    )
    echo_table(("id", "date", "alert", "use", "spans"), rows)


@command.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--alert", metavar="ID", help="The alert that they are for, where the file does not say.")
@offsets_option
@skip_bad_option
@settings_options()
def import_labels(
    file: Path, alert: str | None, unit: Unit | None, skip_bad: bool, settings: Settings
) -> None:
    """Store the labels in FILE: our JSON Lines, or a file of doccano, Label Studio or MISE."""
    read = formats.read(file, unit, skip_bad=skip_bad)
    for note in read.notes:
        click.echo(note, err=True)
    with settings.open_store() as store:
        check_alert(store, alert)
        given = [replace(label, alert=label.alert or alert or "") for label in read.labels]
        saved = labels.save(store, given, "import", datetime.now(UTC))
        requested = bool(training.pending(store))
    click.echo(f"Stored {saved.stored:,} labels. {saved.unchanged:,} were there already.")
    if saved.replaced:
        click.echo(f"{saved.replaced:,} of those stored replaced an earlier label of the same text.")
    if saved.forgotten:
        click.echo(f"Refused {saved.forgotten:,} whose post or author has been forgotten.")
    if requested:
        click.echo(
            "Training is requested. A running stream takes it, or `stresswatch trainer --once`.", err=True
        )
    elif saved.stored:
        click.echo("`stresswatch trainer --now --once` trains on them.", err=True)


@command.command()
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "doccano", "label-studio", "mise"]),
    default="jsonl",
    show_default=True,
)
@_alert_option
@_queue_option
@offsets_option
@settings_options()
def export(form: str, alert: str | None, queue: bool, unit: Unit | None, settings: Settings) -> None:
    """Print the labels as a file. It holds the posts' text, and no author."""
    # Only Label Studio keeps predictions apart. In another format they would come back as a person's labels.
    chosen = _chosen(settings, alert, queue, prompted=form == "label-studio")
    click.echo(formats.write(chosen, form, unit or "code-points", suggested=queue), nl=False)


@command.command()
@click.argument("ids", nargs=-1, required=True)
@settings_options()
def remove(ids: tuple[str, ...], settings: Settings) -> None:
    """Remove labels by their ids. A model that has learnt them keeps what it learnt."""
    with settings.open_store(create=False) as store:
        labels.remove(store, ids)
    click.echo(f"Removed {len(set(ids)):,} labels.")


@command.command()
@_alert_option
@settings_options()
def withdraw(alert: str | None, settings: Settings) -> None:
    """Withdraw the spans that `prompt --queue` suggested. The tagger's are shown again."""
    with settings.open_store(create=False) as store:
        check_alert(store, alert)
        labels.withdraw_suggestions(store, alert)
    click.echo("Withdrew the language model's suggestions.")


def _use(label: Label, queue: bool) -> str:
    if queue:
        return f"waiting, model-labelled by {label.source}" if label.source else "waiting"
    return "gate" if label.held_out else "training"


def _chosen(settings: Settings, alert: str | None, queue: bool, *, prompted: bool) -> list[Label]:
    with settings.open_store(create=False) as store:
        chosen = (
            labels.waiting(store, alert, prompted=prompted) if queue else labels.list_labels(store, alert)
        )
        if not chosen:
            check_alert(store, alert)
    return chosen


def check_alert(store: Store, alert: str | None) -> None:
    if alert:
        alerts.find(store, alert)
