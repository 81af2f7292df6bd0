"""Tests that call Magnum's handlers in their own process, in a sandbox that has no conductors."""

import contextlib
import fcntl
import json
import secrets
import time
from functools import cache

import fixtures
from magnum import objects
from oslo_config import cfg

from magnum_capi_driver.kube import client
from magnum_capi_driver.model import kinds, names, record
from magnum_capi_driver.operations import observe
from magnum_capi_driver.sandbox.controllers.control import ControllersControl
from magnum_capi_driver.sandbox.objects import Objects
from tests.operations import services
from tests.operations.services import User, session
from tests.sandboxed import SandboxedTest

PATIENCE = 180


@cache
def _template(cloud, fields):
    body = {"name": f"template-{secrets.token_hex(4)}", **json.loads(fields)}
    return User(session(cloud)).request("POST", "/clustertemplates", body)["uuid"]


class OperationsTest(SandboxedTest):
    """Nothing polls unless the test does. Several workers may share the sandbox."""

    def setUp(self):
        super().setUp()
        self._turn = (self.folder / "operations.lock").open("w")
        self.addCleanup(self._turn.close)
        fcntl.flock(self._turn, fcntl.LOCK_SH)
        self.log = self.useFixture(fixtures.FakeLogger(format="%(asctime)s %(name)s %(message)s"))
        # Magnum's own queries and dependencies warn at every call.
        quiet = [
            {"action": "ignore", "module": "magnum\\."},
            {"action": "ignore", "category": DeprecationWarning},
        ]
        self.useFixture(fixtures.WarningsFilter(quiet))
        services.start()
        self.user = self.as_user("demo")
        self.kube = Objects(self.user.session)
        self._owners = {}
        self.addCleanup(self._delete_clusters)

    # Making things. For every other request, see services.User.

    def as_user(self, cloud):
        return User(session(cloud))

    def template(self, version="v1.33.5", cloud="demo", **fields):
        """Return the uuid of a template with the API's fields. Equal calls share one."""
        defaults = {
            "coe": "kubernetes",
            "image_id": f"ubuntu-2404-kube-{version}",
            "flavor_id": "m1.medium",
            "master_flavor_id": "m1.medium",
            "external_network_id": "public",
            "network_driver": "calico",
            "master_lb_enabled": True,
        }
        return _template(cloud, json.dumps(defaults | fields, sort_keys=True))

    def cluster(self, template=None, wait=True, user=None, **fields):
        """Create a cluster and return its uuid. It is deleted when the test ends."""
        create = self.later_create(template, user, **fields)
        create()
        if wait:
            self.settle(create.answer["uuid"], "CREATE_COMPLETE")
        return create.answer["uuid"]

    def later_create(self, template=None, user=None, **fields):
        """Return the Message of a create that no conductor has handled yet."""
        user = user or self.user
        fields = {"name": self.unique("cluster"), "master_count": 1, "node_count": 1, **fields}
        create = user.later.create(template or self.template(), **fields)
        self._owners[create.answer["uuid"]] = user
        return create

    def config(self, group="capi_topology", **options):
        for name, value in options.items():
            cfg.CONF.set_override(name, value, group)
            self.addCleanup(cfg.CONF.clear_override, name, group)

    # Polling and waiting.

    def poll(self, uuid):
        """Run both periodic jobs once, as far as Magnum would for the cluster's status."""
        services.status_poll(uuid)()
        services.health_poll(uuid)()

    def catch_up(self, uuid):
        """Wait until the watch cache shows what the API server holds."""
        key = self.key(uuid)
        self.until(lambda: observe.cached(*key) == observe.fresh(*key), "the watch cache")

    def settle(self, uuid, status="UPDATE_COMPLETE", through_failure=False):
        """Poll until the cluster has this status, and return its row."""

        def reached():
            self.poll(uuid)
            row = self.row(uuid)
            found = row.status if row else "DELETE_COMPLETE"
            if found != status and found.endswith("_FAILED") and not through_failure:
                self.fail(f"wanted {status}, but the cluster is {found}: {row.status_reason}")
            return found == status

        self.until(reached, lambda: f"{status}: {self._describe(uuid)}")
        return self.row(uuid)

    def poll_until(self, uuid, condition, what):
        """Poll until the condition has a true value, and return it."""
        return self.until(
            lambda: self.poll(uuid) or condition(), lambda: f"{what}: {self._describe(uuid)}"
        )

    def until(self, condition, what):
        deadline, pause = time.monotonic() + PATIENCE, 0.05
        while not (value := condition()):
            if time.monotonic() > deadline:
                self.fail(f"gave up waiting for {what() if callable(what) else what}")
            time.sleep(pause)
            pause = min(pause * 1.5, 0.5)
        return value

    # Looking. Also see self.kube and self.cloud.

    def row(self, uuid):
        return services.load(uuid)

    def groups(self, uuid):
        """Return the node groups' rows by name."""
        return {row.name: row for row in objects.NodeGroup.list(services.admin_context(), uuid)}

    def key(self, uuid):
        """Return the Cluster's namespace and name."""
        row = self.row(uuid)
        return names.namespace(row.project_id), row.stack_id or names.cluster(row.name, uuid)

    def record(self, uuid):
        cluster = client.connect().get(kinds.CLUSTER, *self.key(uuid))
        return record.decode(cluster["metadata"]["annotations"][names.RECORD_ANNOTATION])

    # Disturbing. The end of the test undoes it.

    def alone(self):
        """Wait until no other worker is in a test, and keep it so until this one ends."""
        fcntl.flock(self._turn, fcntl.LOCK_EX)

    @property
    def controllers(self):
        """The stand-in's pause(), step() and resume(). Using them implies alone()."""
        self.alone()
        controllers = ControllersControl(self.urls["controllers"])
        self.addCleanup(controllers.resume)
        return controllers

    def _describe(self, uuid):
        row = self.row(uuid)
        return f"the cluster is {row.status} ({row.status_reason})" if row else "there is no row"

    def _delete_clusters(self):
        for uuid, user in self._owners.items():
            # The test may have deleted it already.
            with contextlib.suppress(services.ApiError):
                user.delete(uuid)
        for uuid in self._owners:
            self.settle(uuid, "DELETE_COMPLETE")
