"""A cloud, templates and clusters for the plans, each cluster made by the real create plan."""

from dataclasses import fields, replace

from magnum_capi_driver.model import columns
from magnum_capi_driver.model import observed as seen
from magnum_capi_driver.model.inventory import Entry, Inventory, Subnet
from magnum_capi_driver.model.plans import create, groups, operation, upgrade
from magnum_capi_driver.model.resources import Flavor, Image
from magnum_capi_driver.model.rows import ClusterRow, GroupRow, Inherited, Rows, Template

NOW = 1_000_000


def _image(name, version):
    return Entry(
        f"id-{name}", name, Image(ref=name, id=f"id-{name}", distro="ubuntu", version=version)
    )


def _flavor(id, name):
    return Entry(id, name, Flavor(ref=name, id=id, vcpus=2, ram_mib=4096, disk_gib=40))


CLOUD = Inventory(
    images=[
        *(_image(f"k{minor}", f"v1.{minor}.1") for minor in (32, 33, 34, 35)),
        _image("k33-patched", "1.33.1"),
        _image("gpu33", "v1.33.1"),
        _image("plain-a", None),
        _image("plain-b", None),
    ],
    flavors=[_flavor("3", "medium"), _flavor("4", "large"), _flavor("6", "gpu")],
    networks=[Entry("id-dev", "dev", None), Entry("id-storage", "storage", None)],
    subnets=[Entry("id-sub", "sub", Subnet(id="id-sub", network_id="id-dev", cidr="10.1.0.0/24"))],
    external_networks=[Entry("id-public", "public", True), Entry("id-other", "other", False)],
)


def template(image_id="k33", **values):
    defaults = {
        "flavor_id": "medium",
        "master_flavor_id": "medium",
        "network_driver": "calico",
        "master_lb_enabled": True,
        "floating_ip_enabled": True,
        "external_network_id": "public",
    }
    return Template(uuid=f"{image_id} {values}", image_id=image_id, **defaults | values)


def requested(origin, masters=1, workers=2, **values):
    """Return the rows that Magnum makes for a cluster."""
    inherited = {field.name: getattr(origin, field.name) for field in fields(Inherited)}
    row = ClusterRow(
        uuid="0123456789abcdef0123456789abcdef",
        name="shop",
        project_id="project",
        user_id="user",
        cluster_template_id=origin.uuid,
        status="CREATE_IN_PROGRESS",
        **inherited | values,
    )
    return Rows(
        row,
        tuple(
            GroupRow(
                uuid=role, name=f"default-{role}", role=role, is_default=True, node_count=count
            )
            for role, count in (("master", masters), ("worker", workers))
        ),
    )


def created(origin, site=None, **values):
    record = create.plan(requested(origin, **values), origin, site or {}, CLOUD)
    return replace(operation.begin_create(record, NOW, 60), operation=None)


def upgraded(record, old, new, site=None, cloud=CLOUD, observed=None):
    plan = upgrade.ClusterUpgrade(record, old, new)
    plan.query()
    return plan.plan(site or {}, cloud, observed or running(record))


def with_group(record, name, parent=None, **values):
    """Add a group as Magnum's API fills it in, from the cluster as it was in `parent`."""
    parent = parent or record
    cluster, image = rows_of(parent).cluster, parent.default_workers.image.ref
    inherited = {"labels": cluster.labels, "flavor_id": cluster.flavor_id, "image_id": image}
    row = GroupRow(uuid=name, name=name, role="worker", **inherited | {"node_count": 1} | values)
    addition = groups.Addition(record, row, cluster, image)
    addition.query()
    return addition.plan(CLOUD)


def running(record):
    """Return what a cluster shows once it has all that the record asks for."""
    return seen.Observed(
        cluster=seen.Cluster(
            name=record.name,
            resource_version="1",
            generation=1,
            record=record,
            endpoint="https://203.0.113.1:6443",
            topology=seen.Topology.APPLIED,
            initialized=True,
            reachable=True,
            infrastructure_ready=True,
        ),
        addons=(
            seen.AddonObject(
                kind="ClusterResourceSet",
                name=f"{record.name}-config",
                revision=record.addons_revision,
                ready=True,
            ),
        ),
        pools=tuple(
            seen.Pool(
                name=f"pool-{group.name}",
                topology_name=group.topology_name,
                version=group.version,
                replicas=group.count,
                sized_at=group.sized_at,
            )
            for group in record.groups
        ),
        machines=tuple(
            seen.Machine(
                name=f"{group.uuid}-{index}",
                topology_name=group.topology_name,
                version=group.version,
                kubelet_version=group.version,
                created_at=NOW,
                node_name=f"{group.uuid}-{index}",
                server_id=f"server-{group.uuid}-{index}",
                addresses=(f"10.0.{number}.{index}",),
                ready=True,
                up_to_date=True,
            )
            for number, group in enumerate(record.groups)
            for index in range(group.count)
        ),
    )


def with_machine(observed, name, **values):
    machines = (replace(m, **values) if m.name == name else m for m in observed.machines)
    return replace(observed, machines=tuple(machines))


def rows_of(record, status="CREATE_COMPLETE"):
    """Return rows that agree with the record and with `running(record)`."""
    observed = running(record)
    cluster = replace(
        requested(template()).cluster,
        **columns.cluster_spec(record),
        status=status,
        api_address=observed.cluster.endpoint,
        coe_version=record.version,
    )
    return Rows(
        cluster,
        tuple(
            GroupRow(
                uuid=group.uuid,
                name=group.name,
                role=group.role,
                is_default=group.is_default,
                node_count=group.count,
                node_addresses=tuple(
                    m.addresses[0] for m in observed.machines_of(group.topology_name)
                ),
                status="CREATE_COMPLETE",
                **columns.group_spec(record, group),
                **columns.group_settings(record, group),
            )
            for group in record.groups
        ),
    )
