"""What Magnum's rows hold, in the driver's own terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from magnum_capi_driver.model import names
from magnum_capi_driver.model.record import Proxy, Taint

Columns = dict[str, Any]

# A delete puts this in each group's `version`. Magnum's handlers can overwrite every status, and
# never save that column.
DELETE_MARK = "deleting"


@dataclass(frozen=True, kw_only=True)
class Inherited:
    """The fields that a cluster copies from its template unless the user gives them."""

    labels: Mapping[str, str] = field(default_factory=dict)
    flavor_id: str | None = None
    master_flavor_id: str | None = None
    docker_volume_size: int | None = None
    keypair: str | None = None
    fixed_network: str | None = None
    fixed_subnet: str | None = None
    floating_ip_enabled: bool = False
    master_lb_enabled: bool = False


@dataclass(frozen=True, kw_only=True)
class Template(Inherited):
    uuid: str
    name: str = ""
    image_id: str
    project_id: str = ""
    shared: bool = False  # whether other projects can read it
    driver: str | None = None  # the column
    is_ours: bool = True  # whether Magnum would give its clusters to this driver
    network_driver: str
    external_network_id: str | None = None
    dns_nameserver: str | None = None
    proxy: Proxy = field(default_factory=Proxy)
    insecure_registry: str | None = None
    tls_disabled: bool = False


@dataclass(frozen=True, kw_only=True)
class ClusterRow(Inherited):
    uuid: str
    name: str | None
    project_id: str
    user_id: str
    stack_id: str | None = None
    cluster_template_id: str
    create_timeout: int | None = None
    status: str
    status_reason: str | None = None
    api_address: str | None = None
    coe_version: str | None = None
    changed_at: float = 0  # seconds since the epoch

    @property
    def is_ours(self) -> bool:
        return bool(self.stack_id and names.is_ours(self.stack_id, self.uuid))

    @property
    def is_foreign(self) -> bool:
        """A row is neither ours nor another driver's until a create has saved its stack."""
        return bool(self.stack_id) and not self.is_ours


@dataclass(frozen=True, kw_only=True)
class GroupRow:
    uuid: str
    name: str
    role: str
    is_default: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    flavor_id: str | None = None
    image_id: str | None = None
    docker_volume_size: int | None = None
    node_count: int
    min_node_count: int = 0
    max_node_count: int | None = None
    node_labels: Mapping[str, str] = field(default_factory=dict)
    node_taints: tuple[Taint, ...] = ()
    node_addresses: tuple[str, ...] = ()
    project_id: str | None = None
    stack_id: str | None = None
    version: str | None = None
    status: str = "CREATE_IN_PROGRESS"
    status_reason: str | None = None
    changed_at: float = 0


@dataclass(frozen=True)
class Rows:
    cluster: ClusterRow
    groups: tuple[GroupRow, ...]

    def group(self, uuid: str) -> GroupRow | None:
        return next((row for row in self.groups if row.uuid == uuid), None)

    @property
    def deleting(self) -> bool:
        return self.cluster.status.startswith("DELETE_") or any(
            row.version == DELETE_MARK for row in self.groups
        )


@dataclass(frozen=True)
class Writes:
    """New column values for a cluster's row, and for its groups' rows by uuid."""

    cluster: Columns = field(default_factory=dict)
    groups: Mapping[str, Columns] = field(default_factory=dict)
    destroy: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.cluster or self.groups or self.destroy)


def changed(row: ClusterRow | GroupRow, wanted: Columns) -> Columns:
    return {name: value for name, value in wanted.items() if getattr(row, name) != value}
