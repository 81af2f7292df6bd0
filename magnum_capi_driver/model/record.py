"""The record: everything that was asked of a cluster, kept in an annotation on its Cluster.

It is the truth. Magnum's rows and the topology are both derived from it. A field at its default
is not stored, so the defaults here are part of the stored format.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import cattrs.preconf.json

from magnum_capi_driver.model import names
from magnum_capi_driver.model.addon_record import Addons
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.resources import Credential, Flavor, Image, Keypair, Network

FORMAT = 1
# Kubernetes allows 256 KiB for all of an object's annotations.
MAX_BYTES = 240 * 1024


@dataclass(frozen=True, kw_only=True)
class Taint:
    key: str
    effect: str
    value: str = ""


@dataclass(frozen=True, kw_only=True)
class Bounds:
    minimum: int
    maximum: int

    def clamp(self, count: int) -> int:
        return max(self.minimum, min(count, self.maximum))


@dataclass(frozen=True, kw_only=True)
class Group:
    """A node group. The one whose role is `master` is the control plane."""

    uuid: str
    name: str
    role: str
    is_default: bool = False
    version: str
    image: Image
    flavor: Flavor
    docker_volume_size: int | None = None
    labels: Mapping[str, str] | None = None  # unset while they equal the cluster's
    # The labels and fields that the user chose, and that upgrades therefore leave alone.
    own_labels: tuple[str, ...] = ()
    own_fields: tuple[str, ...] = ()

    count: int
    min_count: int = 0  # these two are Magnum's columns
    max_count: int | None = None
    bounds: Bounds | None = None  # set while the autoscaler decides the size
    sized_at: int = 0  # the revision at which a request gave an autoscaled group its count
    batch_size: int = 1

    node_labels: Mapping[str, str] = field(default_factory=dict)
    node_taints: tuple[Taint, ...] = ()
    server_group_policy: str | None = None
    server_group_id: str | None = None
    extra_network_ids: tuple[str, ...] = ()
    updated: bool = False  # whether its status reads UPDATE_ in place of CREATE_

    @property
    def is_control_plane(self) -> bool:
        return self.role == "master"

    @cached_property
    def topology_name(self) -> str:
        return names.CONTROL_PLANE if self.is_control_plane else names.group(self.name)


@dataclass(frozen=True, kw_only=True)
class Leaving:
    """A deleted node group whose machines or row may still exist."""

    uuid: str
    name: str
    topology_name: str


@dataclass(frozen=True, kw_only=True)
class Operation:
    """The accepted changes that the machines do not yet show."""

    name: str  # of the latest request, such as "upgrade"
    started_at: float  # seconds since the epoch
    creating: bool = False  # the cluster has never been complete
    timeout_minutes: int | None = None  # create's --timeout
    groups: tuple[str, ...] = ()  # uuids of the groups that change
    replaces_control_plane: bool = False
    leaving: tuple[Leaving, ...] = ()
    retires_server_groups: bool = False
    retires_class: bool = False
    retired_credentials: tuple[Credential, ...] = ()
    # Machines of a broken rollout that never joined, and that would block the repaired one.
    abandoned_machines: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Proxy:
    http: str | None = None
    https: str | None = None
    exclude: str | None = None


@dataclass(frozen=True, kw_only=True)
class Record:
    format: int
    revision: int
    uuid: str
    project_id: str
    name: str  # of the Cluster

    template_id: str
    version: str
    labels: Mapping[str, str]  # as Magnum's row has them
    defaults: Mapping[str, str]  # the site's label defaults at the last create or upgrade
    # How the cloud spells what a label names in another case, by "label=text".
    spellings: Mapping[str, str] = field(default_factory=dict)
    zones_without_volumes: tuple[str, ...] = ()  # of Nova's that labels name, those Cinder lacks
    own_labels: tuple[str, ...] = ()
    own_fields: tuple[str, ...] = ()

    network: Network
    dns_nameservers: tuple[str, ...] = ()
    keypair: Keypair | None = None
    proxy: Proxy = Proxy()
    insecure_registry: str | None = None
    groups: tuple[Group, ...]

    credential: Credential | None = None  # unset only while a create is being planned
    access_digest: str = ""  # of the endpoints and the CA that go with the credential
    addons: Addons = field(default_factory=Addons)
    addons_revision: int = 1  # the revision at which the add-on objects last had to change

    operation: Operation | None = None
    updated: bool = False  # whether its status reads UPDATE_ in place of CREATE_
    replaces: str = ""  # a digest of the rows as they were before this revision

    @cached_property
    def namespace(self) -> str:
        return names.namespace(self.project_id)

    @property
    def control_plane(self) -> Group:
        return next(group for group in self.groups if group.is_control_plane)

    @property
    def workers(self) -> tuple[Group, ...]:
        return tuple(group for group in self.groups if not group.is_control_plane)

    @property
    def default_workers(self) -> Group:
        return next(group for group in self.workers if group.is_default)

    def group(self, uuid: str) -> Group | None:
        return next((group for group in self.groups if group.uuid == uuid), None)

    def with_group(self, new: Group) -> "Record":
        groups = tuple(new if group.uuid == new.uuid else group for group in self.groups)
        return replace(self, groups=groups)

    def is_leaving(self, uuid: str) -> bool:
        return bool(self.operation and any(left.uuid == uuid for left in self.operation.leaving))

    def labels_of(self, group: Group) -> Mapping[str, str]:
        return self.labels if group.labels is None else group.labels

    def holds(self, group: Group) -> bool:
        """Whether the group stays behind the cluster's version, with an image of its own."""
        return group.version != self.version


_converter = cattrs.preconf.json.make_converter(omit_if_default=True)


def encode(record: Record) -> str:
    text: str = _converter.dumps(record, separators=(",", ":"), sort_keys=True)
    if len(text) > MAX_BYTES:
        raise Refusal(
            f"The labels of the cluster and its node groups exceed {MAX_BYTES // 1024} KiB "
            "in all: shorten them, or use fewer node groups"
        )
    return text


def decode(text: str) -> Record:
    """Raise a Refusal for a record that this release must not act on."""
    try:
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise Refusal(
                "A newer release of the driver has written this cluster: "
                "ask the operator to upgrade every conductor",
                f"Its record has format {stored['format']}, and this release reads {FORMAT}.",
            )
        return _converter.structure(stored, Record)
    except (ValueError, KeyError, TypeError, cattrs.BaseValidationError):
        raise Refusal(
            "The record on the Cluster object is damaged: "
            "ask the operator to restore it from a backup",
            f"It is the annotation {names.RECORD_ANNOTATION}.",
        ) from None
