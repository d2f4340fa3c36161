"""Tables for a terminal."""

from collections.abc import Iterable, Sequence

import click

from warehouse.records import Alert


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # A community's name comes from a post, and must not be able to drive the terminal.
    cells = [
        ["".join(c if c.isprintable() else " " for c in str(cell)) for cell in row] for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def echo_alerts(alerts: Sequence[Alert]) -> None:
    if not alerts:
        click.echo("No alerts.", err=True)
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
            ", ".join(alert.wordings[:6]),
        )
        for alert in alerts
    )
    echo_table(header, rows)
