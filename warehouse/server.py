"""A store on a ClickHouse server, which many hosts share."""

import logging
import secrets
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any, NamedTuple

from warehouse.errors import StoreError
from warehouse.lease import Lease


class Address(NamedTuple):
    """`lease_seconds` is how long the others wait for a writer that has died."""

    url: str
    database: str
    user: str
    password: str
    ca_file: str | None = None
    lease_seconds: float = 15


class Server:
    """Calls the methods of `warehouse.engine.Engine` over HTTP."""

    def __init__(self, address: Address, *, create: bool) -> None:
        from warehouse.engine import Engine  # Half a second that a guest of an embedded store need not spend.

        # These warn of a failed request with its address, which holds the query's values.
        for name in ("urllib3.connectionpool", "clickhouse_connect"):
            logging.getLogger(name).setLevel(logging.ERROR)
        login: dict[str, Any] = {
            "dsn": address.url,
            "username": address.user,
            "password": address.password,
            "ca_cert": address.ca_file,
            "autogenerate_session_id": False,
            "compress": False,
        }
        named = {"database": address.database}
        try:
            engine = Engine(**login)
        except StoreError as error:
            raise StoreError(
                f"ClickHouse at {address.url} does not let {address.user!r} in. Check that it is up, and the "
                f"settings under `clickhouse`. ({error})"
            ) from error
        with closing(engine):
            if not engine.rows("SELECT 1 FROM system.databases WHERE name = {database:String}", named):
                if not create:
                    raise StoreError(
                        f"{address.url} has no database {address.database}. A worker or a run makes it."
                    )
                engine.execute("CREATE DATABASE IF NOT EXISTS {database:Identifier}", named)
        self._engine = Engine(secrets.token_hex(8), **login, **named)
        # Two, so that this process can store posts while another of its threads counts them.
        self._leases = {
            shared: Lease(self._engine, address.lease_seconds, shared=shared) for shared in (False, True)
        }

    def call(self, method: str, *arguments: Any) -> Any:
        for lease in self._leases.values():
            lease.check()
        return getattr(self._engine, method)(*arguments)

    def writing(self, shared: bool) -> AbstractContextManager[Any]:
        """Gives the `Lease` to the outermost caller only."""
        if any(lease.is_held for lease in self._leases.values()):
            return nullcontext()
        return self._leases[shared].hold()

    def clock(self) -> int:
        """The server's, as hosts disagree. Even if it is put back, it is past all saved progress."""
        sql = "SELECT greatest(toUInt64(toUnixTimestamp64Nano(now64(9))), max(written) + 2) FROM progress"
        return self.call("rows", sql, {})[0][0]

    def close(self) -> None:
        self._engine.close()
