"""The built-in console: pages, and the JSON API behind them."""
