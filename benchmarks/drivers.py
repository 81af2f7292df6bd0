"""The four drivers, and for each what stands in for the controllers."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path

from benchmarks import peer_objects
from benchmarks.bed import Bed
from benchmarks.peer_objects import Rollout
from magnum_capi_driver.sandbox.cloud.control import CloudControl
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.kinds import CORE, KINDS
from magnum_capi_driver.sandbox.processes import SandboxError
from magnum_capi_driver.topology import observe

OLD, NEW = "v1.33.5", "v1.34.1"


class Stage(Enum):
    CREATED = auto()
    # The control plane is upgraded, and the first worker's replacement is on its way.
    ROLLING = auto()
    # A moment later: that machine has come up.
    ROLLED_ON = auto()
    UPGRADED = auto()


class Driver:
    name: str
    entry_point: str
    requirements: tuple[str, ...] = ()
    # The kinds that a poll reads. Clones go without the others.
    reads: tuple[str, ...] = ()
    reports_status = True
    # Why create, upgrade and resize cannot be measured.
    obstacle: str | None = None

    def environment(self, bed: Bed) -> dict[str, str]:
        return {}

    @contextmanager
    def controllers(self, bed: Bed) -> Iterator[None]:
        yield

    def reach(self, bed: Bed, uuid: str, stage: Stage) -> None:
        """Bring the cluster's objects to this stage. Stages come in order."""


class Noop(Driver):
    name = entry_point = "noop"
    reports_status = False


class Ours(Driver):
    name = "ours"
    entry_point = "k8s_topology_v1"
    reads = (*(kind.plural for kind in observe.KINDS), "secrets")

    @contextmanager
    def controllers(self, bed: Bed) -> Iterator[None]:
        bed.controllers.start(bed.kubernetes.admin_kubeconfig)
        bed.controllers.control.pause()
        yield
        # They would mend the clones, whose servers do not exist.
        bed.processes.kill("controllers")

    def reach(self, bed: Bed, uuid: str, stage: Stage) -> None:
        cloud, control = CloudControl(bed.cloud.url), bed.controllers.control
        cluster = bed.storage.snapshot(uuid)
        name, size = cluster.row["stack_id"], sum(group["node_count"] for group in cluster.groups)
        path = f"{KINDS['Machine'].path()}?labelSelector={CORE}/cluster-name={name}"

        def arrived() -> bool:
            machines = bed.api.request("GET", path)["items"]
            version = OLD if stage is Stage.CREATED else NEW
            current = [each for each in machines if each["spec"]["version"] == version]
            workers = [m for m in current if f"{CORE}/control-plane" not in m["metadata"]["labels"]]
            if stage is Stage.ROLLING:
                return bool(workers)
            if stage is Stage.ROLLED_ON:
                return any(map(_joined, workers))
            return len(machines) == sum(map(_joined, current)) == size

        if stage is Stage.ROLLED_ON:
            for rule in self._holds:
                cloud.lift(rule)
            _until(arrived, control.step)
            return
        if stage is Stage.ROLLING:
            # The rollout goes as far as the first worker, whose server does not start.
            self._holds = [cloud.hold_servers(f"{name}-{each}") for each in ("default", "group")]
        control.resume()
        _until(arrived, lambda: time.sleep(0.5 + size / 100))
        # This leaves them paused.
        while control.step():
            pass


def _joined(machine: Json) -> bool:
    return "nodeRef" in machine.get("status", {})


def _until(condition: Callable[[], bool], meanwhile: Callable[[], object]) -> None:
    deadline = time.monotonic() + 900
    while not condition():
        if time.monotonic() > deadline:
            raise SandboxError("the stand-in for the controllers is stuck")
        meanwhile()


class Peer(Driver):
    ROLLOUTS = {
        Stage.CREATED: Rollout(OLD),
        Stage.ROLLING: Rollout(NEW, leaving=OLD, ready=False),
        Stage.ROLLED_ON: Rollout(NEW, leaving=OLD),
        Stage.UPGRADED: Rollout(NEW),
    }

    def reach(self, bed: Bed, uuid: str, stage: Stage) -> None:
        before = bed.storage.snapshot(uuid)
        after = self.objects(bed, before, self.ROLLOUTS[stage])
        bed.storage.change_objects([(before, after)])


class ClusterApi(Peer):
    name = "magnum-cluster-api"
    entry_point = "k8s_cluster_api_ubuntu"
    # It imports the last two without declaring them.
    requirements = (f"{name}==0.38.2", "python-novaclient", "setuptools<81")
    reads = (
        "clusters",
        "kubeadmcontrolplanes",
        "machinedeployments",
        "machines",
        "openstackclusters",
        "openstackmachines",
    )
    objects = staticmethod(peer_objects.of_cluster_api)

    def environment(self, bed: Bed) -> dict[str, str]:
        # eventlet's thread pool does not serve native threads, which Magnum 23 has. Call directly.
        return {"EVENTLET_THREADPOOL_SIZE": "0"}


class Helm(Peer):
    name = "magnum-capi-helm"
    entry_point = "k8s_capi_helm_v1"
    requirements = (f"{name}==1.4.0",)
    reads = (
        "clusters",
        "helmreleases",
        "kubeadmcontrolplanes",
        "machinedeployments",
        "manifests",
        "openstackclusters",
    )
    objects = staticmethod(peer_objects.of_helm)

    def __init__(self, chart: Path | None = None) -> None:
        self._chart = chart
        if not chart:
            self.obstacle = "its chart is not on PyPI, and --chart names no copy"

    def environment(self, bed: Bed) -> dict[str, str]:
        if self._chart:
            return {
                "OS_CAPI_HELM__HELM_CHART_NAME": str(self._chart),
                "OS_CAPI_HELM__HELM_CHART_REPO": "",
            }
        # Enough to get its rows. Nothing that runs helm is measured.
        helm = bed.processes.write("no-chart/helm", "#!/bin/sh\ncat >/dev/null; echo {}\n")
        helm.chmod(0o700)
        return {"PATH": os.pathsep.join([str(helm.parent), os.defpath])}


DRIVERS = (Noop, Ours, Helm, ClusterApi)
