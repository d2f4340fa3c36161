"""Checks the false-alert budget, and times detection, on a copy of a store that holds a replayed stream.

python benchmarks/detection.py DATA

Shuffling the posts' dates keeps the vocabulary and each day's volume, and leaves no event: every alert on
the shuffled stream is false.
"""

import argparse
import shutil
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from streams.detection.closing import close_windows, find_alerts
from streams.detection.history import History
from streams.detection.rises import Sensitivity
from streams.naming import Namer
from warehouse.alerts import list_alerts
from warehouse.store import Store

BUDGETS = (1, 3, 6, 12, 24)
DERIVED = (
    *("total_counts", "phrase_counts", "stressor_counts", "stressor_days"),
    *("alerts_raised", "alert_signals", "progress"),
)


def detect_again(store: Store, namer: Namer) -> float:
    for table in DERIVED:
        store.execute(f"TRUNCATE TABLE {table}")
    started = time.perf_counter()
    close_windows(store, namer, Sensitivity(), datetime.now(UTC), final=True)
    return time.perf_counter() - started


def shuffle_dates(store: Store, seed: int) -> None:
    store.execute("CREATE OR REPLACE TABLE shuffled AS post_texts")
    store.execute(
        "INSERT INTO shuffled WITH (SELECT arraySort(groupArray(time)) FROM post_texts FINAL) AS times"
        " SELECT * REPLACE (times[row_number() OVER (ORDER BY cityHash64(id, {seed:UInt32}))] AS time)"
        " FROM post_texts FINAL",
        seed=seed,
    )
    store.execute("EXCHANGE TABLES shuffled AND post_texts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    namer = Namer()
    with TemporaryDirectory() as folder:
        shutil.copytree(arguments.data / "store", Path(folder) / "store", symlinks=True)
        with Store(Path(folder)) as store:
            print(f"counting and judging the whole stream: {detect_again(store, namer):.1f} s")
            years = Counter((alert.time.year, alert.kind) for alert in list_alerts(store))
            print(*(f"{year} {kind}: {count}" for (year, kind), count in sorted(years.items())), sep="\n")
            shuffle_dates(store, arguments.seed)
            detect_again(store, namer)
            span = store.column("SELECT uniqExact(toDate(time)) / 365 FROM posts")[0]
            for budget in BUDGETS:
                alerts = find_alerts(History(store), namer, Sensitivity(budget), int(time.time())).alerts
                false = sum(alert.kind != "seasonal" for alert in alerts) / span
                print(f"shuffled, budget {budget}: {false:.1f} false alerts a year")


if __name__ == "__main__":
    main()
