"""The state of a workload cluster, worked out from its Machines and their servers."""

from magnum_capi_driver.sandbox.controllers import kubelet
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.core.machine_group import ETCD_HOOK
from magnum_capi_driver.sandbox.controllers.objects import annotations, dig
from magnum_capi_driver.sandbox.controllers.scope import Scope


def initialized(cluster: Json) -> bool:
    return bool(dig(cluster, "status.initialization.controlPlaneInitialized"))


def has_node(machine: Json) -> bool:
    return bool(dig(machine, "status.nodeRef"))


def etcd_members(scope: Scope) -> list[Json]:
    return [m for m in scope.members("Machine") if has_node(m) and ETCD_HOOK in annotations(m)]


def has_quorum(scope: Scope, members: list[Json]) -> bool:
    running = [member for member in members if kubelet.running_version(scope, member)]
    return len(running) > len(members) // 2


def reachable(scope: Scope) -> bool:
    return has_quorum(scope, etcd_members(scope))
