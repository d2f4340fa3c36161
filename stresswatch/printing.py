"""Tables for a terminal, and JSON Lines for a program."""

from collections.abc import Iterable, Sequence

import click
import msgspec

from warehouse.records import Alert


def echo_lines(lines: Sequence[object]) -> None:
    click.echo(msgspec.json.Encoder().encode_lines(lines), nl=False)


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # A community's name comes from a post, and must not be able to drive the terminal.
    cells = [
        ["".join(c if c.isprintable() else " " for c in str(cell)) for cell in row] for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def echo_alerts(alerts: Sequence[Alert], none: str = "No alerts.") -> None:
    if not alerts:
        click.echo(none, err=True)
        return
    header = (
        "time (UTC)",
        "kind",
        "stressor",
        "authors",
        "expected",
        "window",
        "community",
        "state",
        "id",
        "wordings",
    )
    rows = (
        (
            f"{alert.time:%Y-%m-%d %H:%M}",
            alert.kind,
            alert.stressor,
            alert.authors,
            f"{alert.expected:.2f}",
            f"{alert.window_hours} h" if alert.window_hours < 24 else f"{alert.window_hours // 24} d",
            alert.community or "all",
            alert.state,
            alert.id,
            ", ".join(alert.wordings[:6])
            + (f" and {len(alert.wordings) - 6} more" if alert.wordings[6:] else ""),
        )
        for alert in alerts
    )
    echo_table(header, rows)
