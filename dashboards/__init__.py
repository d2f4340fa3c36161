"""Panels, their Grafana dashboards, and the console."""
