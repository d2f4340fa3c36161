"""Sends live alerts to webhooks, Slack, e-mail and Alertmanager."""
