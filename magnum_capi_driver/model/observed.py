"""What a cluster's objects show, reduced to the fields that decisions read."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

from magnum_capi_driver.model.record import Record


class Topology(enum.Enum):
    """How far Cluster API has carried the Cluster's present spec into its parts."""

    UNSEEN = enum.auto()
    BLOCKED = enum.auto()  # paused, or an update was refused
    UPGRADING = enum.auto()  # some pool is upgrading, or waits for its turn
    APPLIED = enum.auto()  # to every pool that is not held


@dataclass(frozen=True, kw_only=True, slots=True)
class Cluster:
    name: str
    resource_version: str
    generation: int
    record: Record | None  # unset if it cannot be read, and then `unreadable` says why
    unreadable: str = ""
    deleting: bool = False
    endpoint: str | None = None  # a full URL
    topology: Topology = Topology.UNSEEN
    initialized: bool = False  # its API has answered at least once
    reachable: bool = False  # its API answers the management cluster
    paused: bool = False
    infrastructure_ready: bool = False
    # Each of these is empty while all is well.
    topology_obstacle: str = ""
    infrastructure_fault: str = ""
    control_plane_obstacle: str = ""  # also set for moments in each sound rollout


@dataclass(frozen=True, kw_only=True, slots=True)
class Pool:
    """The control plane or a MachineDeployment."""

    name: str
    topology_name: str
    version: str
    replicas: int | None  # from the spec
    sized_at: int = 0
    seen: bool = True  # its status describes its present spec
    rolling_out: bool = False
    in_place_upgrade: str = ""  # what its controller says of one that is not over
    zone: str | None = None
    templates: tuple[str, ...] = ()  # that its machines' servers and bootstrap data come from


@dataclass(frozen=True, kw_only=True, slots=True)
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
    outdated: bool = False  # neither this nor up to date, while its owner cannot tell
    failed: bool = False  # its node has stopped working, as opposed to not yet working
    serving: bool = False  # it is ready, or is being deleted and its node still works
    kubelet_version: str | None = None
    zone: str | None = None
    parts: tuple[tuple[str, str], ...] = ()  # kind and name of its server and bootstrap data
    server_name: str = ""
    ready_at: float = 0
    deleted_at: float = 0
    obstacle: str = ""  # why it is not ready, or not gone


@dataclass(frozen=True, slots=True)
class Origin:
    """The template that a part of a machine was cloned from."""

    part: tuple[str, str]
    template: str | None


@dataclass(frozen=True, slots=True)
class Server:
    """The cloud's last complaint about a server, which no object of the contract repeats."""

    name: str
    fault: str
    given_up: bool = False  # the provider will not try again


@dataclass(frozen=True, kw_only=True, slots=True)
class AddonObject:
    kind: str
    name: str
    revision: int = 0
    ready: bool = False
    message: str = ""
    content: str = ""  # a digest of a chart's version and values


@dataclass(frozen=True, kw_only=True, slots=True)
class Observed:
    cluster: Cluster | None  # unset only if the API server said that there is none
    pools: tuple[Pool, ...] = ()
    machines: tuple[Machine, ...] = ()
    addons: tuple[AddonObject, ...] = ()
    origins: Mapping[tuple[str, str], str] = field(default_factory=dict)
    faults: Mapping[str, str] = field(default_factory=dict)  # by server name
    given_up: frozenset[str] = frozenset()  # those of them that are final

    def pool(self, topology_name: str) -> Pool | None:
        return next((pool for pool in self.pools if pool.topology_name == topology_name), None)

    def machines_of(self, topology_name: str) -> list[Machine]:
        return [machine for machine in self.machines if machine.topology_name == topology_name]

    def machines_by_pool(self) -> dict[str, list[Machine]]:
        pools: dict[str, list[Machine]] = {}
        for machine in self.machines:
            pools.setdefault(machine.topology_name, []).append(machine)
        return pools

    def obstacle(self, machine: Machine) -> str:
        return self.faults.get(machine.server_name) or machine.obstacle
