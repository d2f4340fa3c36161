"""The analysts' role on a server: it reads the views, which hold neither authors nor text, and no table."""

from warehouse.store import Store

USER = "analyst"


def grant(store: Store, password: str) -> None:
    """Makes the role and the user `analyst`, or brings them up to date with the views and the password."""
    database = store.column("SELECT currentDatabase()")[0]
    role = f"`{database}_analysts`"
    with store.writing():
        # Not readonly = 1, under which Grafana could not set a time limit.
        store.execute(f"CREATE ROLE IF NOT EXISTS {role} SETTINGS readonly = 2, session_timezone = 'UTC'")
        views = "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View'"
        for view in store.column(views):
            # A view that ran with its reader's rights would need those to the tables under it.
            store.execute(f"ALTER TABLE `{view}` MODIFY SQL SECURITY DEFINER")
            store.execute(f"GRANT SELECT ON `{database}`.`{view}` TO {role}")
        store.execute(
            f"CREATE USER IF NOT EXISTS {USER} IDENTIFIED BY {{password:String}}", password=password
        )
        store.execute(f"ALTER USER {USER} IDENTIFIED BY {{password:String}}", password=password)
        store.execute(f"GRANT {role} TO {USER}")
