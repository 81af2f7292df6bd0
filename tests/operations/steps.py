"""Every call that an operation makes to the outside, as a step that a test can get in front of."""

import contextvars
import functools
import re
from dataclasses import dataclass

import fixtures
from magnum.db.sqlalchemy import api as magnum_database
from oslo_db import exception as db_exception

from magnum_capi_driver import store
from magnum_capi_driver.cloud.service import Service
from magnum_capi_driver.kube import connection, errors
from magnum_capi_driver.model.errors import Unavailable

KUBE, CLOUD, STORE, MAGNUM = "kube", "cloud", "store", "magnum"
_WRITES = re.compile(r"POST|PUT|PATCH|DELETE|write|destroy|create|update")
_inside = contextvars.ContextVar("inside", default=False)


class Killed(BaseException):
    """Raised at every later step too, so that no handler or `finally` has any effect."""


@dataclass(frozen=True)
class Step:
    service: str  # STORE is the driver's use of the database, and MAGNUM is Magnum's own
    action: str

    def __str__(self):
        return f"{self.service} {self.action}"

    @property
    def writes(self):
        return bool(_WRITES.match(self.action))

    def outage(self):
        """Return the error that the caller gets when the service is down."""
        return {
            KUBE: errors.Transient("The management cluster does not answer"),
            CLOUD: Unavailable("The cloud cannot be reached"),
            STORE: Unavailable("Magnum's database failed"),
            MAGNUM: db_exception.DBConnectionError(),
        }[self.service]


class Steps(fixtures.Fixture):
    """Calls `around(step, call)` in place of each call. No transaction is open at that moment."""

    def __init__(self, around):
        super().__init__()
        self._around = around

    def _setUp(self):  # noqa: N802
        self._wrap(connection, "send", lambda it: Step(KUBE, f"{it.method} {it.kind.name}"))
        self._wrap(Service, "_call", _cloud_step)
        for name in store.__all__:
            self._wrap(store, name, lambda *_, name=name, **__: Step(STORE, name))
        for name in vars(magnum_database.Connection):
            if re.match("(get|list|create|update|destroy)_", name):
                self._wrap(
                    magnum_database.Connection, name, lambda *_, name=name, **__: Step(MAGNUM, name)
                )

    def _wrap(self, owner, name, describe):
        original = getattr(owner, name)

        def call(*arguments, **keywords):
            token = _inside.set(True)
            try:
                return original(*arguments, **keywords)
            finally:
                _inside.reset(token)

        def wrapper(*arguments, **keywords):
            if _inside.get():
                return original(*arguments, **keywords)
            step = describe(*arguments, **keywords)
            return self._around(step, functools.partial(call, *arguments, **keywords))

        self.useFixture(fixtures.MockPatchObject(owner, name, wrapper))


def _cloud_step(service, method, path, **_):
    return Step(CLOUD, f"{method} {service.name} {re.sub('[0-9a-f-]{32,}', 'ID', path)}")
