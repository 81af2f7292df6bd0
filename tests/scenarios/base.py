"""What a scenario can do: type `openstack` commands, and look at what they did."""

import json
import re
from functools import cache

from testtools.content import text_content

from magnum_capi_driver.sandbox import control
from magnum_capi_driver.sandbox.controllers.control import ControllersControl
from magnum_capi_driver.sandbox.objects import Objects
from magnum_capi_driver.sandbox.processes import tail
from magnum_capi_driver.sandbox.rows import Rows, log_in, until
from tests.sandboxed import SandboxedTest
from tests.scenarios import cli
from tests.scenarios.recorder import Recorder

# These print one sentence, and have no -f.
UNFORMATTED = ("coe cluster create", "coe nodegroup create")
RECOVERY = {"controllers": "resume", "conductors": "start", "kubernetes": "start"}

session = cache(log_in)


def label_arguments(labels):
    return [f"--labels={key}={value}" for key, value in (labels or {}).items()]


class Scenario(SandboxedTest):
    """Scenarios share a sandbox and run side by side, so each makes its own things."""

    def setUp(self):
        super().setUp()
        self.kube = Objects(session("demo"))
        self._owners = {}
        self.addCleanup(self._delete_clusters)
        self.addOnException(self._attach_logs)

    # The CLI. `command` is split at spaces and `arguments` are not; `cloud` is who types it.

    def openstack(self, command, *arguments, cloud="demo"):
        """Return the parsed result of a show, list or create, or else the printed text."""
        formatted = re.search(r" (show|list|create)\b", command) and not command.startswith(
            UNFORMATTED
        )
        result = self._type(command, *arguments, *["-f", "json"] * bool(formatted), cloud=cloud)
        self.assertEqual(0, result.code, f"openstack {command} {arguments}: {result.stderr}")
        if not formatted:
            return result.stdout
        return json.loads(result.stdout[re.search(r"^[\[{]", result.stdout, re.M).start() :])

    def refused(self, command, *arguments, cloud="demo"):
        """Return the error that the command must print."""
        result = self._type(command, *arguments, cloud=cloud)
        self.assertNotEqual(0, result.code, f"openstack {command} was accepted: {result.stdout}")
        return result.stderr

    def template(
        self,
        *arguments,
        image="ubuntu-2404-kube-v1.33.5",
        flavor="m1.medium",
        master_flavor=None,
        network_driver="calico",
        load_balancer=True,
        labels=None,
        cloud="demo",
    ):
        """Create a template and return its uuid. Masters get `flavor` unless told otherwise."""
        return self.openstack(
            "coe cluster template create --coe=kubernetes --external-network=public",
            self.unique("template"),
            f"--image={image}",
            f"--flavor={flavor}",
            f"--master-flavor={master_flavor or flavor}",
            f"--network-driver={network_driver}",
            *["--master-lb-enabled"] * load_balancer,
            *label_arguments(labels),
            *arguments,
            cloud=cloud,
        )["uuid"]

    def cluster(
        self,
        template,
        *arguments,
        name=None,
        masters=1,
        workers=1,
        labels=None,
        wait=True,
        cloud="demo",
    ):
        """Create a cluster and return its uuid. It is deleted when the test ends."""
        accepted = self.openstack(
            "coe cluster create",
            name or self.unique("cluster"),
            f"--cluster-template={template}",
            f"--master-count={masters}",
            f"--node-count={workers}",
            *label_arguments(labels),
            *arguments,
            cloud=cloud,
        )
        uuid = re.search(r"[0-9a-f-]{36}", accepted).group()
        self.adopt(uuid, cloud)
        if wait:
            self.wait_for_status(uuid, "CREATE_COMPLETE")
        return uuid

    def adopt(self, uuid, cloud="demo"):
        """Have a cluster deleted when the test ends."""
        self._owners[uuid] = cloud

    def upgrade(self, uuid, template, *arguments):
        self.openstack("coe cluster upgrade", uuid, template, *arguments, cloud=self._owners[uuid])
        return self.wait_for_status(uuid, "UPDATE_COMPLETE")

    def resize(self, uuid, size, *arguments, nodegroup="default-worker"):
        command = f"coe cluster resize {uuid} {size}"
        self.openstack(command, f"--nodegroup={nodegroup}", *arguments, cloud=self._owners[uuid])
        return self.rows(uuid).wait_for_size(uuid, size, nodegroup)

    def delete(self, uuid):
        self.openstack("coe cluster delete", uuid, cloud=self._owners[uuid])
        self.wait_for_status(uuid, "DELETE_COMPLETE")

    # Looking. Also see self.kube and self.cloud.

    def rows(self, uuid):
        """Return Magnum's API, as the user who made this cluster."""
        return Rows(session(self._owners.get(uuid, "demo")))

    def row(self, uuid):
        return self.rows(uuid).cluster(uuid)

    def nodegroup(self, uuid, name):
        return self.rows(uuid).nodegroup(uuid, name)

    def wait_for_status(self, uuid, status, through_failure=False):
        return self.rows(uuid).wait_for_status(uuid, status, through_failure=through_failure)

    def until(self, condition, what):
        """Return the condition's first true value."""
        return until(condition, lambda: f"waiting for {what}")

    def record(self, uuid, kind):
        recorder = Recorder(self.kube, uuid, kind)
        self.addCleanup(recorder.stop)
        return recorder

    def notifications(self, uuid):
        """Return what the conductors have announced about a cluster, oldest first."""
        messages = [
            json.JSONDecoder().raw_decode(line, line.index("{"))[0]
            for line in self._conductor_lines(uuid)
            if " oslo.messaging.notification." in line
        ]
        return sorted(messages, key=lambda message: message["timestamp"])

    def project_id(self, cloud="demo"):
        return session(cloud).get_project_id()

    # Disturbing, for tests/disruptive only. The end of the test undoes it.

    def sandbox(self, part, action):
        """Do what `magnum-capi-sandbox PART ACTION` does."""
        self.addCleanup(control.send, part, RECOVERY[part])
        control.send(part, action)

    @property
    def controllers(self):
        """The stand-in's own client, whose step() describes the transition."""
        if "controllers" not in self.urls:
            self.skipTest("needs the stand-in for Cluster API's controllers")
        return ControllersControl(self.urls["controllers"])

    def _type(self, command, *arguments, cloud):
        return cli.openstack([f"--os-cloud={cloud}", *command.split(), *map(str, arguments)])

    def _delete_clusters(self):
        for uuid in self._owners:
            self.rows(uuid).api.delete(f"/clusters/{uuid}", raise_exc=False)
        for uuid in self._owners:
            self.wait_for_status(uuid, "DELETE_COMPLETE")

    def _conductor_lines(self, uuid):
        logs = sorted(self.folder.glob("logs/conductor-*.log"))
        return [line for log in logs for line in log.read_text().splitlines() if uuid in line]

    def _attach_logs(self, exc_info):
        if issubclass(exc_info[0], self.skipException):
            return
        for pattern in ("conductor-*.log", "controllers.log"):
            for log in self.folder.glob(f"logs/{pattern}"):
                self.addDetail(log.name, text_content(tail(log)))
