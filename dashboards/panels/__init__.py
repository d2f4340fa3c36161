"""Every panel, defined once. The console, the report and Grafana each render these."""

from dashboards.panels.alert import ALERT
from dashboards.panels.model import MODEL
from dashboards.panels.overview import OVERVIEW
from dashboards.panels.pipeline import PIPELINE
from dashboards.panels.stressor import STRESSOR

DASHBOARDS = (OVERVIEW, STRESSOR, MODEL, PIPELINE)
PANELS = {panel.id: (board, panel) for board in (*DASHBOARDS, ALERT) for panel in board.panels}
