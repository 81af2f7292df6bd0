"""What a cluster's objects show, reduced to the fields that decisions read."""

from dataclasses import dataclass

from magnum_capi_driver.model.record import Record


@dataclass(frozen=True, kw_only=True)
class Cluster:
    name: str
    resource_version: str
    generation: int
    record: Record | None  # unset if it cannot be read, and then `unreadable` says why
    unreadable: str = ""
    deleting: bool = False
    endpoint: str | None = None  # a full URL


@dataclass(frozen=True, kw_only=True)
class Pool:
    """The control plane or a MachineDeployment."""

    name: str
    topology_name: str
    version: str
    replicas: int | None  # from the spec
    sized_at: int = 0


@dataclass(frozen=True, kw_only=True)
class Machine:
    name: str
    topology_name: str
    version: str
    created_at: float
    node_name: str | None = None
    server_id: str | None = None
    addresses: tuple[str, ...] = ()  # IP addresses, the node's own first
    ready: bool = False
    up_to_date: bool = False
    deleting: bool = False
    marked_for_deletion: bool = False
    waits_for_address_handover: bool = False  # it is deleting, and carries our hook


@dataclass(frozen=True, kw_only=True)
class AddonObject:
    kind: str
    name: str
    revision: int = 0
    ready: bool = False
    message: str = ""


@dataclass(frozen=True, kw_only=True)
class Observed:
    cluster: Cluster | None  # unset only if the API server said that there is none
    pools: tuple[Pool, ...] = ()
    machines: tuple[Machine, ...] = ()
    addons: tuple[AddonObject, ...] = ()

    def pool(self, topology_name: str) -> Pool | None:
        return next((pool for pool in self.pools if pool.topology_name == topology_name), None)

    def machines_of(self, topology_name: str) -> list[Machine]:
        return [machine for machine in self.machines if machine.topology_name == topology_name]
