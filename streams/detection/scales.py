"""The two time scales that the detector watches. All lengths are in the scale's own buckets."""

from dataclasses import dataclass
from datetime import UTC, datetime

from warehouse.counts import DAY, GAPS, HOUR

WARM_UP = 14 * DAY
"""Seconds that a stream, a community or a model is watched before its windows are judged."""


@dataclass(frozen=True)
class Scale:
    """A window is compared with the `recent` buckets before it, and with the whole `memory` before it.

    `cycles` are the periods after which a level may return without being news. A baseline needs
    `least_buckets` that hold posts.
    """

    step: int
    windows: tuple[int, ...]
    recent: int
    memory: int
    cycles: tuple[int, ...]
    least_buckets: int

    @property
    def warm_up(self) -> int:
        return WARM_UP // self.step

    def voices(self, window: int) -> int:
        """Which of the three counts holds each author at most once in a window of this length."""
        return next(column for column, gap in enumerate(GAPS[self.step]) if gap >= window)

    def time(self, bucket: int) -> datetime:
        """When the bucket starts."""
        return datetime.fromtimestamp(bucket * self.step, UTC)


DAILY = Scale(DAY, windows=(1, 3, 7, 14, 28), recent=56, memory=770, cycles=(7,), least_buckets=7)
HOURLY = Scale(HOUR, windows=(1, 6), recent=48, memory=28 * 24, cycles=(24, 7 * 24), least_buckets=48)
SCALES = (HOURLY, DAILY)
