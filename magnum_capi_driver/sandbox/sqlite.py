"""Lets several processes write to one SQLite file."""

from typing import Any

import sqlalchemy


class SharedFile(sqlalchemy.engine.CreateEnginePlugin):
    """Begin a transaction at its first write, as sqlite3 does when left alone.

    oslo.db begins it at the first read. SQLite refuses at once, whatever its busy timeout, to let
    such a transaction write after another one has.
    """

    def update_url(self, url: sqlalchemy.URL) -> sqlalchemy.URL:
        return url

    def engine_created(self, engine: sqlalchemy.Engine) -> None:
        sqlalchemy.event.listen(engine, "before_cursor_execute", _defer_begin, retval=True)


def enforce_foreign_keys() -> None:
    """Keystone counts on cascading deletes, which SQLite does only when asked."""
    sqlalchemy.event.listen(
        sqlalchemy.Engine,
        "connect",
        lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"),
    )


def _defer_begin(
    _connection: object, cursor: Any, statement: str, parameters: object, *_: object
) -> tuple[str, object]:
    if statement == "BEGIN":
        cursor.connection.isolation_level = "IMMEDIATE"
        return "", parameters
    return statement, parameters
