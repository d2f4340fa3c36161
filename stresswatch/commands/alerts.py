"""`stresswatch alerts`."""

import click
import msgspec

from stresswatch.commands.options import settings_options
from stresswatch.printing import echo_alerts
from stresswatch.settings import Settings
from warehouse.alerts import decide, list_alerts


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
    decisions = {alert: state for state, alerts in asked.items() for alert in alerts}
    with settings.open_store(create=False) as store:
        for alert_id, state in decisions.items():
            decide(store, alert_id, state)
        alerts = [alert for alert in list_alerts(store) if not decisions or alert.id in decisions]
    if as_json:
        # As text: many readers of JSON round a 63-bit number.
        lines = [msgspec.to_builtins(alert) | {"stressor_id": str(alert.stressor_id)} for alert in alerts]
        click.echo(msgspec.json.Encoder().encode_lines(lines), nl=False)
    else:
        echo_alerts(alerts)
