"""From stored counts to alerts."""
