"""What a route is told about an alert. Only the fields named here ever leave the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from xxhash import xxh3_128_hexdigest

from warehouse.records import Alert

_LONGEST_NAME = 80
_MOST_LISTED = 10


def is_over(alert: Alert) -> bool:
    return alert.state in ("resolved", "dismissed")


def timestamp(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(frozen=True)
class Notice:
    """The `number`th word to a route about an alert: that it is raised, or that it is over."""

    alert: Alert
    route: str
    number: int

    @property
    def id(self) -> str:
        """The same on every attempt, so that a receiver can drop a repeat."""
        return "msg_" + xxh3_128_hexdigest(f"{self.route}\n{self.alert.id}\n{self.number}".encode())

    @property
    def event(self) -> str:
        return self.alert.state if is_over(self.alert) else "raised"

    @property
    def title(self) -> str:
        alert = self.alert
        kinds = {"new": "New stressor", "surge": "Surge", "seasonal": "Seasonal rise"}
        opening = alert.state.capitalize() if is_over(alert) else kinds[alert.kind]
        return f"{opening}: {_line(alert.stressor)}" + (
            f" in {_line(alert.community)}" if alert.community else ""
        )

    @property
    def text(self) -> str:
        alert = self.alert
        hours = alert.window_hours
        window = f"{hours // 24}-day" if hours % 24 == 0 else f"{hours}-hour"
        lines = {
            "Authors": f"{alert.authors} seen, {alert.expected:.1f} expected, "
            f"in the {window} window to {timestamp(alert.time)}",
            "First seen": timestamp(alert.first_seen),
            "Wordings": _listed(alert.phrases),
            "Communities": _listed(alert.communities),
            "Category": _line(alert.category),
            "Alert": alert.id,
        }
        return "\n".join(f"{label}: {value}" for label, value in lines.items() if value)

    @property
    def fields(self) -> dict[str, object]:
        alert = self.alert
        return {
            "id": alert.id,
            "time": timestamp(alert.time),
            "kind": alert.kind,
            "state": alert.state,
            "stressor": alert.stressor,
            "stressor_id": str(
                alert.stressor_id
            ),  # Too large for a JSON reader that holds numbers as floats.
            "category": alert.category,
            "phrases": alert.phrases,
            "community": alert.community,
            "communities": alert.communities,
            "authors": alert.authors,
            "expected": alert.expected,
            "window_hours": alert.window_hours,
            "first_seen": timestamp(alert.first_seen),
        }


def _line(name: str) -> str:
    """A name from outside, as one short line with no control characters."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in name).split())
    return line if len(line) <= _LONGEST_NAME else line[: _LONGEST_NAME - 1] + "…"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(_line, names[:_MOST_LISTED])) + more
