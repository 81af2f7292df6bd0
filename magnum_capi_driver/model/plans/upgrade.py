"""Moving a cluster, or one node group, to a template."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from magnum_capi_driver.model import labels, merge, versions
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory, Query
from magnum_capi_driver.model.labels.machines import KUBE_TAG, MIN_NODE_COUNT
from magnum_capi_driver.model.merge import Inheritance
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.plans import frozen, readiness, rules
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.model.resources import Flavor, Image
from magnum_capi_driver.model.rows import Template


@dataclass(frozen=True)
class ClusterUpgrade:
    record: Record
    old: Template
    new: Template

    def query(self) -> Query:
        rules.check_template(self.new)
        labels.validate(self._inheritance.labels)
        flavors = {self.new.flavor_id, self.new.master_flavor_id, *_flavor_refs(self.record.groups)}
        group_labels = [
            _inherit(self.record, group, self._inheritance.labels).labels
            for group in self.record.workers
            if group.labels is not None
        ]
        query = Query(
            images=[self.new.image_id],
            flavors=[ref for ref in flavors if ref],
            labels=(self._inheritance.labels, *group_labels),
            keypair=self.new.keypair if self._changes("keypair") else None,
        )
        return frozen.with_networks(query, self.old, self.new, self._kept)

    def plan(
        self, site_defaults: Mapping[str, str], inventory: Inventory, observed: Observed
    ) -> Record:
        before, new = self.record, self.new
        image = inventory.image(new.image_id)
        after = replace(
            before,
            template_id=new.uuid,
            version=self._version(image),
            labels=self._inheritance.labels,
            own_labels=self._inheritance.own,
            own_fields=tuple(sorted({*before.own_fields, *self._diverging()})),
            defaults=labels.pin(site_defaults, before),
            dns_nameservers=rules.dns_nameservers(new),
            proxy=new.proxy,
            insecure_registry=new.insecure_registry,
        )
        if self._changes("keypair"):
            after = replace(after, keypair=inventory.keypair(new.keypair) if new.keypair else None)
        frozen.check(before, after, self.old, new, self._kept, inventory)
        if after.version != before.version:
            readiness.check_version_can_change(before, observed)

        for group in (group for group in before.groups if group.is_default):
            after = after.with_group(self._default_group(after, group, image, inventory))
        for group in (group for group in before.groups if not group.is_default):
            has_own_image = "image_id" in _kept_by(before, group) and group.image.id != image.id
            if before.holds(group) or (has_own_image and after.version != before.version):
                # Cluster API withholds every change from a group that stays at its version.
                held = replace(group, labels=before.labels_of(group))
                after = after.with_group(_sharing_labels(after, held))
            else:
                after = after.with_group(_follow(before, after, group, has_own_image, inventory))
        return after

    @cached_property
    def _inheritance(self) -> Inheritance:
        record = self.record
        whole = rules.WHOLE_LABELS in record.own_fields
        return Inheritance(record.labels, record.own_labels, whole).follow(
            self.old.labels, self.new.labels
        )

    @cached_property
    def _kept(self) -> Collection[str]:
        return {*self.record.own_fields, *merge.pinned(self.record.labels)}

    def _changes(self, field: str) -> bool:
        return field not in self._kept and getattr(self.old, field) != getattr(self.new, field)

    def _diverging(self) -> list[str]:
        """Return the fields in which only `keep_on_upgrade` keeps the cluster off the template."""
        fields = ("flavor_id", "master_flavor_id", "docker_volume_size", "keypair")
        return [
            field
            for field in fields
            if field in self._kept and getattr(self.old, field) != getattr(self.new, field)
        ]

    def _version(self, image: Image) -> str:
        current = self.record.version
        kube_tag = labels.Settings(self.new.labels)[KUBE_TAG]
        same_image = image.id == self.record.control_plane.image.id
        if same_image and not (kube_tag or image.version):
            return current
        version = versions.choose(image.version, kube_tag)
        versions.check_step(current, version)
        if same_image and version != current and not self.record.operation:
            raise Refusal(
                "The template asks for a new Kubernetes version on the image that runs the old "
                "one: use an image of the new version",
                f"The image {image.ref} runs {current}, not {version}.",
            )
        return version

    def _default_group(
        self, after: Record, group: Group, image: Image, inventory: Inventory
    ) -> Group:
        field = "master_flavor_id" if group.is_control_plane else "flavor_id"
        ref = None if field in self._kept else getattr(self.new, field)
        group = replace(
            group,
            version=after.version,
            image=image,
            flavor=_flavor(group.flavor, inventory.flavor(ref) if ref else None, inventory),
        )
        if "docker_volume_size" not in self._kept:
            group = replace(group, docker_volume_size=self.new.docker_volume_size)
        minimum = labels.settings(after)[MIN_NODE_COUNT]
        if not group.is_control_plane and minimum != labels.settings(self.record)[MIN_NODE_COUNT]:
            group = replace(group, min_count=minimum or 0)
        return rules.derive(after, group, self.record, inventory)


def group_query(record: Record, group: Group) -> Query:
    return Query(
        flavors=_flavor_refs([group, record.default_workers]),
        labels=(record.labels, _inherit(record, group, record.labels).labels),
    )


def plan_group(record: Record, group: Group, template: Template, inventory: Inventory) -> Record:
    """Give a group the cluster's image, and with it what it has missed while it was held."""
    if template.uuid != record.template_id:
        raise Refusal(
            "A node group can only move to its cluster's template: upgrade the cluster first"
        )
    own_fields = tuple(field for field in group.own_fields if field != "image_id")
    group = replace(group, own_fields=own_fields)
    return record.with_group(_follow(record, record, group, False, inventory))


def with_batch_size(record: Record, groups: Collection[str], batch_size: int | None) -> Record:
    if batch_size is None:
        return record
    if batch_size < 1:
        raise Refusal("The batch size must be at least 1: change --max-batch-size")
    for group in record.workers:
        if group.uuid in groups and not record.holds(group):
            record = record.with_group(replace(group, batch_size=batch_size))
    return record


def _follow(
    before: Record, after: Record, group: Group, keeps_image: bool, inventory: Inventory
) -> Group:
    """Return the group as it inherits from the cluster, whose default workers stand for it."""
    parent, kept = after.default_workers, _kept_by(before, group)
    inheritance = _inherit(before, group, after.labels)
    group = replace(
        group,
        version=after.version,
        image=group.image if keeps_image else parent.image,
        flavor=_flavor(group.flavor, None if "flavor_id" in kept else parent.flavor, inventory),
        labels=inheritance.labels,
        own_labels=inheritance.own,
    )
    if "docker_volume_size" not in kept:
        group = replace(group, docker_volume_size=parent.docker_volume_size)
    return rules.derive(after, _sharing_labels(after, group), before, inventory)


def _inherit(before: Record, group: Group, cluster_labels: Mapping[str, str]) -> Inheritance:
    whole = rules.WHOLE_LABELS in group.own_fields
    current = Inheritance(before.labels_of(group), group.own_labels, whole)
    return current.follow(before.labels, cluster_labels)


def _kept_by(record: Record, group: Group) -> Collection[str]:
    return {*group.own_fields, *merge.pinned(record.labels_of(group))}


def _sharing_labels(record: Record, group: Group) -> Group:
    return replace(group, labels=None) if group.labels == record.labels else group


def _flavor(current: Flavor, inherited: Flavor | None, inventory: Inventory) -> Flavor:
    if inherited:
        # Where only the spelling would change, Terraform would replace the cluster for it.
        return current if inherited.id == current.id else inherited
    # Nova cannot edit a flavor, so operators delete it and make another of the same name.
    successor = None if inventory.find_flavor(current.id) else inventory.find_flavor(current.ref)
    return successor or current


def _flavor_refs(groups: Collection[Group]) -> set[str]:
    return {ref for group in groups for ref in (group.flavor.id, group.flavor.ref)}
