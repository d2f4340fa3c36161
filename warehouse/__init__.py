"""Records, the ClickHouse schema, its migrations, writes and the analysts' views."""
