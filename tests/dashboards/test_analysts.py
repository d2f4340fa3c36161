"""docs/analysts.md, against the demo's store."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "analysts.md").read_text(encoding="utf-8")
QUERIES = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
# What each query's answer holds, given what the demo's posts say.
HOLDS = (
    r"^wildfire\t\d\d",
    r"^2025-04-01\t\d",
    r"\Awildfire\t\d\d\t0",
    r"^demo-town\t2025-04-01\t0\.\d",
    r"^demo-valley\twildfire\t2\.\d",
    r"^2025-04-01\tmoney\t0\.\d",
    r"^finals\t\d\d",
    r"\t\d+\t0\.\d",
    r"^23\t\d",
    r"^wildfire\t\d\topen\t0\t\d\d",
)


@pytest.mark.parametrize(("query", "holds"), [*zip(QUERIES, HOLDS, strict=True)], ids=range(1, 11))
def test_a_worked_query_answers(demo_store, query, holds):
    assert re.search(holds, demo_store.report(query, "TabSeparated").decode(), re.MULTILINE)


def test_every_view_is_listed_with_its_columns(demo_store):
    rows = re.findall(r"^\| `(\w+)` \|.*\| (`.*`) \|$", PAGE, re.MULTILINE)
    views = demo_store.column(
        "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View'"
    )
    listed = {view: re.findall(r"\w+", columns) for view, columns in rows}
    assert listed == {view: demo_store.column(f"DESCRIBE {view}") for view in views}
