"""The four drivers, and for each what stands in for the controllers."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path

from benchmarks import peer_objects
from benchmarks.bed import Bed
from benchmarks.peer_objects import Rollout
from benchmarks.storage import Snapshot
from magnum_capi_driver.sandbox.cloud.control import CloudControl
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
        cloud, name = CloudControl(bed.cloud.url), bed.storage.rows()[uuid]["stack_id"]
        if stage is Stage.ROLLING:
            # The rollout goes as far as the first worker, whose server does not start.
            self._holds = [cloud.hold_servers(f"{name}-{each}") for each in ("default", "group")]
        if stage is not Stage.ROLLED_ON:
            self._settle(bed, uuid)
            return
        for rule in self._holds:
            cloud.lift(rule)
        while not self._new_worker_has_joined(bed.storage.snapshot(uuid)):
            if not bed.controllers.control.step():
                raise SandboxError("the upgrade stopped before it reached the workers")

    def _settle(self, bed: Bed, uuid: str) -> None:
        """Let the controllers run until they have nothing to do, and leave them paused."""
        while bed.controllers.control.step():
            bed.controllers.control.resume()
            previous = None
            while previous != (previous := bed.storage.snapshot(uuid).objects):
                time.sleep(1)

    def _new_worker_has_joined(self, cluster: Snapshot) -> bool:
        return any(
            machine["spec"]["version"] == NEW
            and "nodeRef" in machine.get("status", {})
            and "cluster.x-k8s.io/control-plane" not in machine["metadata"]["labels"]
            for machine in map(json.loads, cluster.only(["machines"]).objects.values())
        )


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
