"""A backtest's figures and its plot."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean, median
from typing import Any

from streams.backtest.plantings import DAILY_DRIP, HARMLESS, KINDS, Planting
from streams.backtest.trial import HORIZON, OURS, Result

EIGHTH_DAY = 7


def figures(result: Result, planned: Sequence[Planting], ours: Result) -> dict[str, Any]:
    """Shares are from 0 to 1. `mean_delay` counts a miss as the whole horizon."""
    delays = _delays(result, planned, *KINDS)
    found = [delay for delay in delays if delay is not None]
    both = [
        (a, b)
        for a, b in zip(delays, _delays(ours, planned, *KINDS), strict=True)
        if a is not None and b is not None
    ]
    return {
        "detector": result.detector,
        "false_alerts_per_year": round(result.false_alerts_per_year, 1),
        "stock_alerts_per_year": None
        if result.stock_alerts_per_year is None
        else round(result.stock_alerts_per_year),
        "planted": len(delays),
        "missed": len(delays) - len(found),
        "detected": {kind: _share(_delays(result, planned, kind)) for kind in KINDS},
        "median_delay": median(found) if found else None,
        "mean_delay": round(mean(HORIZON if delay is None else delay for delay in delays), 1),
        "days_behind": round(mean(a - b for a, b in both), 1) if both else None,
        "one_a_day_by_eighth": _share(_delays(result, planned, DAILY_DRIP), EIGHTH_DAY),
        "harmless_alerted": _share(_delays(result, planned, HARMLESS)),
    }


def plot(results: Sequence[Result], planned: Sequence[Planting], path: Path) -> None:
    """The share of planted stressors flagged by each day."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    for result in results:
        delays = _delays(result, planned, *KINDS)
        shares = [_share(delays, day) or 0 for day in range(HORIZON)]
        style: dict[str, Any] = {"color": "black", "linewidth": 2.5} if result.detector == OURS else {}
        label = f"{result.detector} ({result.false_alerts_per_year:.1f})"
        axes.step(range(HORIZON), shares, where="post", label=label, **style)
    axes.set(
        xlabel="Days since the first post",
        ylabel="Planted stressors flagged",
        xlim=(0, HORIZON - 1),
        ylim=(0, 1),
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", title="Detector (false alerts a year)", frameon=False)
    figure.savefig(path, dpi=120)


def _delays(result: Result, planned: Sequence[Planting], *kinds: str) -> list[int | None]:
    return [delay for delay, planting in zip(result.delays, planned, strict=True) if planting.kind in kinds]


def _share(delays: Sequence[int | None], by: int = HORIZON) -> float | None:
    return round(mean(delay is not None and delay <= by for delay in delays), 3) if delays else None
