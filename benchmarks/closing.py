"""Times the closing of a window on a live stream with two years of history and 100,000 distinct phrases.

    python benchmarks/closing.py [--posts-a-day N]

The history's counts are generated in SQL. The last 30 days are stored posts, added a day at a time.
"""

import argparse
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from streams.detection.closing import close_windows
from streams.detection.rises import Sensitivity
from streams.naming import Namer
from streams.reading import first_entries
from warehouse import posts
from warehouse.catalogue import Catalogue
from warehouse.records import Mention, Post, Tagged
from warehouse.store import Store

PHRASES = 100_000
DRAWS = 70  # Phrases drawn for a post, by Zipf's law.
CUED = 4
COMMUNITIES = 4
HISTORY = 730
DAYS = 30
START = datetime(2026, 1, 1, tzinfo=UTC)
STRESSORS = first_entries()[:-1]


def write_history(store: Store, posts_a_day: int) -> None:
    first = int(START.timestamp()) // 86400 - HISTORY
    each = posts_a_day / COMMUNITIES
    cells = f"FROM numbers({HISTORY * COMMUNITIES}) AS cell"
    where = f"86400, {first} + intDiv(cell.number, {COMMUNITIES}), toString(cell.number % {COMMUNITIES})"
    store.execute(f"INSERT INTO total_counts SELECT {where}, 'model', 0, {each} {cells}")
    share = f"1 - exp(-{DRAWS} * log(1 + 1 / rank) / log({PHRASES + 1}))"
    noise, other = (f"cityHash64(cell.number, rank, {seed}) / 18446744073709551615" for seed in (0, 1))
    cued = f"toUInt32(n * {CUED / DRAWS} + {other})"  # A rare phrase is cued now and then, as in the posts.
    store.execute(
        f"INSERT INTO phrase_counts SELECT {where}, arrayJoin(range(1, {PHRASES + 1})) AS rank, 0,"
        f" toUInt32({each} * ({share}) + {noise}) AS n, n, n, {cued} {cells} WHERE n > 0"
    )
    store.execute(
        f"INSERT INTO stressor_counts SELECT {where},"
        f" arrayJoin({[entry.id for entry in STRESSORS]}) AS rank, rank, 0,"
        f" toUInt32({each / len(STRESSORS)} + {noise}) AS n, n, n, n {cells} WHERE n > 0"
    )
    store.save_progress({"closed": int(START.timestamp()), "owed": int(START.timestamp())})


def day_of_posts(day: int, count: int, random: np.random.Generator) -> list[Tagged]:
    made = []
    for number in range(count):
        drawn = ((PHRASES + 1) ** random.random(DRAWS)).astype(int).tolist()
        entry = STRESSORS[random.integers(len(STRESSORS))]
        mention = Mention(0, 4, entry.name, entry.id, entry.id, entry.name, entry.category, 0.9)
        post = Post(
            f"{day}-{number}",
            "text " * 100,
            START + timedelta(days=day + (number + 0.5) / count),
            community=str(number % COMMUNITIES),
            author=str(random.integers(50 * count)),
        )
        fingerprint = int(random.integers(1 << 62))
        made.append(Tagged(post, "model", (mention,), (*set(drawn),), (*set(drawn[:CUED]),), fingerprint))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts-a-day", type=int, default=1000)
    count = parser.parse_args().posts_a_day
    random, namer, now = np.random.default_rng(0), Namer(), datetime.now(UTC)

    def close(store: Store, batch: list[Tagged]) -> float:
        posts.write(store, batch, "", now.date())
        started = time.perf_counter()
        close_windows(store, namer, Sensitivity(), now, final=False)
        return time.perf_counter() - started

    with TemporaryDirectory() as folder, Store(Path(folder)) as store:
        Catalogue(store).add(STRESSORS)
        write_history(store, count)
        rows, phrases = store.rows("SELECT count(), uniqExact(term) FROM phrase_counts")[0]
        print(f"{rows:,} counts of {phrases:,} phrases over {HISTORY} days; {count:,} posts a day")
        hour = -(-count // 24)
        seconds = []
        for day in range(DAYS + 1):
            batch = day_of_posts(day, count, random)
            at_midnight = close(store, batch[: hour // 2])
            close(store, batch[hour // 2 : -hour])
            seconds.append((at_midnight, close(store, batch[-hour:])))
        for first, last in ((2, 7), (DAYS - 4, DAYS + 1)):
            daily, hourly = (median(column) for column in zip(*seconds[first:last], strict=True))
            print(f"after {first}-{last - 1} days: a day closes in {daily:.2f} s, an hour in {hourly:.2f} s")
        print(f"alerts: {store.column('SELECT count() FROM alerts')[0]}")


if __name__ == "__main__":
    main()
