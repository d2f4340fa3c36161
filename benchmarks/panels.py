"""Times every panel's query on a store of ten million synthetic posts.

    python benchmarks/panels.py FOLDER [--posts N] [--days N]

The store is made in FOLDER on the first run, in some minutes, and kept. Its posts fall in 20 communities
of unequal size and name 0 to 3 stressors each. Four in five of these are among 2,000 catalogued ones, by
Zipf's law, and the rest never come again.
"""

import statistics
import time
from datetime import UTC, datetime
from pathlib import Path

import click

from dashboards.panels import ALERT, DASHBOARDS
from dashboards.panels.overview import WELLNESS
from dashboards.selection import Filters, select
from modelserver.readings import CATEGORIES
from warehouse import trends
from warehouse.catalogue import Catalogue
from warehouse.records import Entry
from warehouse.store import Store

TARGET_MS = 300
FLOOR = 3
STRESSORS = 2000
SPREAD = 0x1F3D5B79A1C3F  # Scatters the stressors' ids, as hashes are.
END = int(datetime(2025, 12, 29, tzinfo=UTC).timestamp())
VIEWS = {
    "24 h": Filters(last="24h"),
    "30 d": Filters(last="30d"),
    "120 d": Filters(last="120d"),
    "all": Filters(last="all"),
    "all, daily": Filters(last="all", step="day"),
    "60 d, hourly": Filters(last="60d", step="hour"),
    "filtered": Filters(last="120d", community="community-1", category="work"),
}

_POSTS = f"""
SELECT toString(number) AS id, 'synthetic' AS platform,
    intDiv(number * {{seconds:UInt64}}, {{posts:UInt64}}) AS second,
    fromUnixTimestamp64Second(toInt64({END} - {{seconds:UInt64}} + second)) AS time,
    concat('community-', toString(toUInt8(pow(21, intHash32(number) / 4294967296)))) AS community,
    arrayMap(k -> cityHash64(number, k), range([0, 1, 1, 1, 2, 3][1 + number % 6])) AS draws,
    arrayMap(d -> toUInt64(pow({STRESSORS + 1}, d % 1000003 / 1000003)), draws) AS ranks,
    arrayMap((d, r) -> if(d % 5 = 0, bitShiftRight(d, 1), toUInt64(r * {SPREAD})), draws, ranks) AS stressors,
    arrayMap(r -> {list(CATEGORIES)}[1 + r % {len(CATEGORIES)}], ranks) AS categories,
    arrayMap((d, s) -> toUInt64(s + d % 7), draws, stressors) AS wording_ids, toUInt64(1) AS written
FROM numbers({{posts:UInt64}})"""
_SHARED = "id, platform, time, community, stressors, categories, written"


def fill(store: Store, posts: int, days: int) -> None:
    values = {"posts": posts, "seconds": days * 86400}
    Catalogue(store).add(
        Entry(rank * SPREAD, f"stressor {rank}", CATEGORIES[rank % len(CATEGORIES)])
        for rank in range(1, STRESSORS + 1)
    )
    store.execute(
        f"INSERT INTO post_texts ({_SHARED}, author, counted, wording_ids, wordings, expires)"
        f" SELECT {_SHARED}, 1 + cityHash64(id) % 1000000, true, wording_ids,"
        f" arrayMap(w -> toString(w % 100000), wording_ids), today() + 30 FROM ({_POSTS})",
        **values,
    )
    store.execute(
        f"INSERT INTO post_readings ({_SHARED}, readable, stress, wellness)"
        f" SELECT {_SHARED}, true, cityHash64(id) % 100 / 100, [{list(WELLNESS)}[1 + cityHash64(id) % 6]]"
        f" FROM ({_POSTS})",
        **values,
    )


def fill_detector(store: Store) -> None:
    """Counts of the detector's shape, for an alert's evidence. They are the panels' own, copied."""
    bucket = "step, intDiv(toUnixTimestamp64Second(time), step), community"
    rows = f"FROM trend_counts WHERE step < {trends.WEEK} AND community != '*' AND category = '*'"
    store.execute(
        "INSERT INTO total_counts (step, bucket, community, authors)"
        f" SELECT {bucket}, authors {rows} AND measure = 'posts'"
    )
    store.execute(
        "INSERT INTO stressor_counts (step, bucket, community, term, short, mid, long)"
        f" SELECT {bucket}, item, authors, authors, authors {rows} AND measure IN ('stressor', 'unlisted')"
    )


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--posts", default=10_000_000, show_default=True)
@click.option("--days", default=364, show_default=True)
def main(folder: Path, posts: int, days: int) -> None:
    with Store(folder) as store:
        if not store.rows("SELECT 1 FROM post_readings LIMIT 1"):
            fill(store, posts, days)
        started = time.perf_counter()
        trends.refresh(store, FLOOR)
        stored = store.column("SELECT count() FROM post_readings")[0]
        click.echo(
            f"{stored:,} posts; bringing their counts up to date took {time.perf_counter() - started:.0f} s."
        )
        if not store.rows("SELECT 1 FROM stressor_counts LIMIT 1"):
            fill_detector(store)
        while store.rows("SELECT 1 FROM system.merges"):
            time.sleep(1)
        click.echo(f"{'ms, median of 3':22}" + "".join(f"{view:>14}" for view in VIEWS))
        slowest = 0.0
        for dashboard in (*DASHBOARDS, ALERT):
            chosen = [view.model_copy(update={"stressor": SPREAD}) for view in VIEWS.values()]
            selections = [select(store, dashboard, filters, FLOOR) for filters in chosen]
            for panel in dashboard.panels:
                row = []
                for selection in selections:
                    timings = []
                    for _ in range(3):
                        started = time.perf_counter()
                        selection.rows(store, panel.sql)
                        timings.append(1000 * (time.perf_counter() - started))
                    row.append(statistics.median(timings))
                slowest = max(slowest, *row)
                click.echo(f"{panel.id:22}" + "".join(f"{ms:14.0f}" for ms in row))
        click.echo(f"The slowest took {slowest:.0f} ms; the target is {TARGET_MS} ms.")
        if slowest >= TARGET_MS:
            raise SystemExit(1)


if __name__ == "__main__":
    main()
