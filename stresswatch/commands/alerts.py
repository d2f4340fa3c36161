"""`stresswatch alerts`."""

import click

from stresswatch.commands.options import settings_options
from stresswatch.printing import echo_alerts, echo_lines
from stresswatch.settings import Settings
from warehouse import alerts


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, with every field.")
@click.option("--acknowledge", metavar="ID", multiple=True, help="Mark an alert as being dealt with.")
@click.option("--resolve", metavar="ID", multiple=True, help="Mark an alert as over.")
@click.option("--dismiss", metavar="ID", multiple=True, help="Mark an alert as false or of no interest.")
@settings_options()
def command(
    as_json: bool,
    acknowledge: tuple[str, ...],
    resolve: tuple[str, ...],
    dismiss: tuple[str, ...],
    settings: Settings,
) -> None:
    """List the alerts so far, oldest first, or change the state of some and list those."""
    asked = {"acknowledged": acknowledge, "resolved": resolve, "dismissed": dismiss}
    decisions = {alert: state for state, ids in asked.items() for alert in ids}
    with settings.open_store(create=False) as store:
        for alert_id, state in decisions.items():
            alerts.decide(store, alert_id, state)
        listed = [alert for alert in alerts.list_alerts(store) if not decisions or alert.id in decisions]
    if as_json:
        echo_lines([alerts.as_json(alert) for alert in listed])
    else:
        echo_alerts(listed)
