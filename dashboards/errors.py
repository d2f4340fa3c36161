"""The error that the dashboards raise for something a user can put right."""


class DashboardError(Exception):
    """A request cannot be met. The message names the cause and the next step."""
