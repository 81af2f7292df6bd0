"""Adding, changing and removing node groups."""

from dataclasses import dataclass, replace
from functools import cached_property

from magnum_capi_driver.model import labels, versions
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory, Query
from magnum_capi_driver.model.labels.machines import KUBE_TAG
from magnum_capi_driver.model.merge import Inheritance
from magnum_capi_driver.model.plans import readiness, rules
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.model.resources import Flavor, Image
from magnum_capi_driver.model.rows import ClusterRow, Columns, GroupRow

# Magnum's columns that an update may name, and the group's fields for them.
UPDATABLE = {
    "min_node_count": "min_count",
    "max_node_count": "max_count",
    "node_labels": "node_labels",
    "node_taints": "node_taints",
}


@dataclass(frozen=True)
class Addition:
    """Magnum's API filled the row in from `parent` and `parent_image`.

    An upgrade may have overtaken the request since, and what was only inherited then follows it.
    """

    record: Record
    row: GroupRow
    parent: ClusterRow
    parent_image: str

    def query(self) -> Query:
        if len(self.record.groups) >= rules.MAX_GROUPS:
            raise Refusal(f"A cluster can have at most {rules.MAX_GROUPS} node groups: delete one")
        labels.validate(self.row.labels)
        return Query(
            images=[self._image_ref] if self._image_ref else (),
            flavors=[self._flavor_ref or self.record.default_workers.flavor.id],
            labels=(self.record.labels, self._inheritance.labels),
        )

    def plan(self, inventory: Inventory) -> Record:
        record, row, inherited = self.record, self.row, self.record.default_workers
        image = inventory.image(self._image_ref) if self._image_ref else inherited.image
        flavor = inventory.flavor(self._flavor_ref) if self._flavor_ref else inherited.flavor
        self._check_version(image)
        own_volume = row.docker_volume_size not in (None, self.parent.docker_volume_size)
        group = Group(
            uuid=row.uuid,
            name=row.name,
            role=row.role,
            version=record.version,
            image=image,
            flavor=flavor,
            docker_volume_size=(row if own_volume else inherited).docker_volume_size,
            labels=None if self._inheritance.labels == record.labels else self._inheritance.labels,
            own_labels=self._inheritance.own,
            own_fields=self._own_fields(image, flavor, own_volume),
            count=row.node_count,
            min_count=row.min_node_count,
            max_count=row.max_node_count,
            node_labels=row.node_labels,
            node_taints=row.node_taints,
        )
        self._check_name(group)
        group = rules.derive(record, group, None, inventory)
        group = rules.sized(record, group, row.node_count, record.revision + 1)
        return replace(record, groups=(*record.groups, group))

    @cached_property
    def _inheritance(self) -> Inheritance:
        at_birth = Inheritance.at_birth(self.parent.labels, self.row.labels)
        return at_birth.follow(self.parent.labels, self.record.labels)

    @property
    def _image_ref(self) -> str | None:
        return None if self.row.image_id == self.parent_image else self.row.image_id

    @property
    def _flavor_ref(self) -> str | None:
        return None if self.row.flavor_id == self.parent.flavor_id else self.row.flavor_id

    def _own_fields(self, image: Image, flavor: Flavor, own_volume: bool) -> tuple[str, ...]:
        inherited = self.record.default_workers
        own = {
            "image_id": image.id != inherited.image.id,
            "flavor_id": flavor.id != inherited.flavor.id,
            "docker_volume_size": own_volume,
            rules.WHOLE_LABELS: self._inheritance.whole,
        }
        return tuple(field for field, is_own in own.items() if is_own)

    def _check_version(self, image: Image) -> None:
        current = self.record.version
        kube_tag = labels.Settings(self.row.labels)[KUBE_TAG]
        if kube_tag == labels.Settings(self.parent.labels)[KUBE_TAG]:
            kube_tag = None
        version = versions.choose(image.version, kube_tag) if image.version or kube_tag else current
        if version != current:
            raise Refusal(
                "A new node group must run the cluster's Kubernetes version: "
                "use an image of that version",
                f"The cluster runs {current}, and the group asks for {version}.",
            )

    def _check_name(self, group: Group) -> None:
        leaving = self.record.operation.leaving if self.record.operation else ()
        taken = [other.topology_name for other in self.record.groups]
        if group.topology_name in [*taken, *(other.topology_name for other in leaving)]:
            raise Refusal("The cluster still has machines under this name: choose another")


def update(record: Record, group: Group, patch: Columns) -> Record:
    changed = replace(group, **{UPDATABLE[column]: value for column, value in patch.items()})
    if changed == group:
        return record
    readiness.check_not_held(record, group)
    return record.with_group(rules.with_bounds(record, changed))


def remove(record: Record, uuid: str) -> Record:
    return replace(record, groups=tuple(group for group in record.groups if group.uuid != uuid))


def existing(record: Record, uuid: str) -> Group:
    group = record.group(uuid)
    if group is None:
        raise Refusal("The node group was never created, or is being deleted: create a new one")
    return group
