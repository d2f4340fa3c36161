"""Installing the dashboards in an existing Grafana, through its HTTP API."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from grafana_client import GrafanaApi, TokenAuth
from grafana_client.client import GrafanaException

from dashboards.errors import DashboardError
from dashboards.grafana import CLICKHOUSE, PROMETHEUS, TAG, Sources, build_dashboards

PATIENCE = 20.0  # Seconds for one request.


def push_dashboards(
    url: str, token: str, clickhouse: str | None, prometheus: str | None, floor: int
) -> Iterator[str]:
    """Points the dashboards at this Grafana's own data sources, and yields the address of each."""
    if not url.startswith(("http://", "https://")) or "@" in url:
        raise DashboardError(
            "Give Grafana's address with no user in it, such as https://grafana.example.org."
        )
    if not token.isascii() or not token.isprintable():
        raise DashboardError("The token holds characters that no token has. Copy it again.")
    try:
        grafana = GrafanaApi.from_url(url, TokenAuth(token), timeout=PATIENCE)
        known = grafana.datasource.list_datasources()
        if not isinstance(known, list):  # A page to sign in on, say.
            raise ValueError("the answer is not its API's")
        sources = Sources(
            _source(known, CLICKHOUSE, clickhouse), prometheus and _source(known, PROMETHEUS, prometheus)
        )
        if all(folder["uid"] != TAG for folder in grafana.folder.get_all_folders()):
            grafana.folder.create_folder("Stresswatch", uid=TAG)
        for built in build_dashboards(sources, floor):
            saved = grafana.dashboard.update_dashboard(
                {"dashboard": built, "folderUid": TAG, "overwrite": True}
            )
            yield urljoin(url, saved["url"])
    except GrafanaException as error:
        raise DashboardError(f"Grafana refused: {error.message}. Check the address and the token.") from error
    except (OSError, ValueError) as error:
        raise DashboardError(f"No Grafana answers at {url}: {error}") from error


def _source(known: list[dict[str, Any]], kind: str, wanted: str | None) -> str:
    uids = sorted(source["uid"] for source in known if source["type"] == kind)
    wanted = wanted or (uids[0] if len(uids) == 1 else Sources.clickhouse)
    if wanted in uids:
        return wanted
    if not uids:
        raise DashboardError(f"This Grafana has no data source of the type {kind}. Add one first.")
    raise DashboardError(f"Name one of this Grafana's {kind} data sources by its uid: {', '.join(uids)}.")
