"""The first record of a cluster."""

from collections.abc import Mapping
from dataclasses import replace

from magnum_capi_driver.model import labels, names, network, versions
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory, Query
from magnum_capi_driver.model.labels.machines import KUBE_TAG, MIN_NODE_COUNT
from magnum_capi_driver.model.merge import Inheritance
from magnum_capi_driver.model.plans import rules
from magnum_capi_driver.model.record import FORMAT, Group, Record
from magnum_capi_driver.model.resources import Flavor
from magnum_capi_driver.model.rows import ClusterRow, Rows, Template

_COMPARED_AS_TYPED = (
    "docker_volume_size",
    "keypair",
    "fixed_network",
    "fixed_subnet",
    "floating_ip_enabled",
    "master_lb_enabled",
)


def query(row: ClusterRow, template: Template) -> Query:
    rules.check_template(template)
    labels.validate(row.labels)
    flavors = {row.flavor_id, row.master_flavor_id, template.flavor_id, template.master_flavor_id}
    return Query(
        images=[template.image_id],
        flavors=[ref for ref in flavors if ref],
        labels=(row.labels,),
        external_network=template.external_network_id,
        fixed_network=row.fixed_network,
        fixed_subnet=row.fixed_subnet,
        keypair=row.keypair,
        creating=True,
    )


def plan(
    rows: Rows, template: Template, site_defaults: Mapping[str, str], inventory: Inventory
) -> Record:
    row = rows.cluster
    defaults = labels.pin(site_defaults, None)
    settings = labels.Settings(defaults, row.labels)
    image = inventory.image(template.image_id)
    version = versions.choose(image.version, labels.Settings(template.labels, row.labels)[KUBE_TAG])
    flavors = {
        field: _flavor(getattr(row, field), option, inventory)
        for field, option in (("flavor_id", "--flavor"), ("master_flavor_id", "--master-flavor"))
    }
    inheritance = Inheritance.at_birth(template.labels, row.labels)
    own_fields = [
        *(name for name in _COMPARED_AS_TYPED if getattr(row, name) != getattr(template, name)),
        *(name for name in flavors if not _is(getattr(template, name), flavors[name], inventory)),
        *([rules.WHOLE_LABELS] if inheritance.whole else []),
    ]
    record = Record(
        format=FORMAT,
        revision=0,
        uuid=row.uuid,
        project_id=row.project_id,
        name=row.stack_id or names.cluster(row.name, row.uuid),
        template_id=template.uuid,
        version=version,
        labels=row.labels,
        defaults=defaults,
        own_labels=inheritance.own,
        own_fields=tuple(own_fields),
        network=network.resolve(row, template, settings, inventory),
        dns_nameservers=rules.dns_nameservers(template),
        keypair=inventory.keypair(row.keypair) if row.keypair else None,
        proxy=template.proxy,
        insecure_registry=template.insecure_registry,
        groups=(),
    )
    groups = []
    for group_row in (group_row for group_row in rows.groups if group_row.is_default):
        is_master = group_row.role == "master"
        group = Group(
            uuid=group_row.uuid,
            name=group_row.name,
            role=group_row.role,
            is_default=True,
            version=version,
            image=image,
            flavor=flavors["master_flavor_id" if is_master else "flavor_id"],
            docker_volume_size=row.docker_volume_size,
            count=group_row.node_count,
            min_count=0 if is_master else settings[MIN_NODE_COUNT] or 0,
        )
        group = rules.derive(record, group, None, inventory)
        groups.append(rules.sized(record, group, group_row.node_count, revision=1))
    return replace(record, groups=tuple(groups))


def _flavor(ref: str | None, option: str, inventory: Inventory) -> Flavor:
    if not ref:
        raise Refusal(f"A flavor is missing: give {option} to the cluster or its template")
    return inventory.flavor(ref)


def _is(ref: str | None, flavor: Flavor, inventory: Inventory) -> bool:
    found = inventory.find_flavor(ref) if ref else None
    return bool(found and found.id == flavor.id)
