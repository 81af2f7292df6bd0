"""What users ask for. Each takes the snapshots that Magnum's API takes, and makes its checks."""

from dataclasses import dataclass, field

from magnum import objects

from tests.operations.services import Message
from tests.simulation import cloud
from tests.simulation.world import CLUSTER, WORLD

ANY = object()


class NotAccepted(Exception):
    """The API would have refused this at once."""


@dataclass
class Request:
    """`wants` and `may_change` are in the terms of invariants.facts."""

    message: Message
    wants: dict = field(default_factory=dict)
    may_change: tuple = ()  # beyond `wants`: a group's uuid, or the name of a fact


def create(autoscaled=False):
    template = _template("first")
    copied = ("flavor_id", "master_flavor_id", "labels", "master_lb_enabled", "floating_ip_enabled")
    cluster = objects.Cluster(
        WORLD.context,
        uuid=CLUSTER,
        name="c",
        project_id=cloud.PROJECT,
        user_id=cloud.USER,
        cluster_template_id=template.uuid,
        docker_volume_size=None,
        **{name: template[name] for name in copied},
    )
    if autoscaled:
        cluster.labels |= {"auto_scaling_enabled": "true"}
    sizes = {"master_count": 1, "node_count": 1, "create_timeout": 60}
    wants = {("cluster", "template"): template.uuid}
    return Request(_message("cluster_create", cluster=cluster, **sizes), wants, (ANY,))


def upgrade(template):
    cluster, template = _cluster(), _template(template)
    message = _message(
        "cluster_upgrade",
        cluster=cluster,
        cluster_template=template,
        max_batch_size=1,
        nodegroup=_group("default-worker"),
    )
    return Request(
        message, {("cluster", "template"): template.uuid}, ("version", "image", "flavor")
    )


def resize(name, count):
    cluster, group = _cluster(), _group(name)
    if group.max_node_count and count > group.max_node_count:
        raise NotAccepted
    arguments = {"node_count": count, "nodes_to_remove": [], "nodegroup": group}
    message = _message("cluster_resize", cluster=cluster, **arguments)
    return Request(message, {(group.uuid, "count"): count})


def patch(count):
    cluster, group = _cluster(), _group("default-worker")
    health = {name: cluster[name] for name in ("health_status", "health_status_reason")}
    message = _message("cluster_update", cluster=cluster, node_count=count, **health)
    return Request(message, {(group.uuid, "count"): count})


def create_group(name, count):
    cluster = _cluster()
    if not cluster.api_address or name in [row.name for row in WORLD.rows("nodegroup")]:
        raise NotAccepted
    group = objects.NodeGroup(
        WORLD.context,
        uuid=cloud.id_of(f"{name} {count}"),
        name=name,
        cluster_id=CLUSTER,
        project_id=cloud.PROJECT,
        role="worker",
        is_default=False,
        image_id=cluster.cluster_template.image_id,
        flavor_id=cluster.flavor_id,
        labels=cluster.labels,
        node_count=count,
        min_node_count=0,
        max_node_count=20,
    )
    message = _message("nodegroup_create", cluster=cluster, nodegroup=group)
    return Request(message, {(group.uuid, "count"): count}, (group.uuid,))


def update_group(name, maximum):
    cluster, group = _cluster(), _group(name)
    group.max_node_count = maximum
    message = _message("nodegroup_update", cluster=cluster, nodegroup=group)
    return Request(message, {(group.uuid, "maximum"): maximum})


def delete_group(name):
    cluster, group = _cluster(), _group(name)
    message = _message("nodegroup_delete", cluster=cluster, nodegroup=group)
    return Request(message, {(group.uuid, "count"): None}, (group.uuid,))


def rotate_credential():
    return Request(_message("credential_rotate", cluster=_cluster()))


def delete():
    return Request(_message("cluster_delete", uuid=_cluster().uuid))


def _message(method, **arguments):
    return Message(WORLD.context, method, **arguments)


def _cluster():
    if not WORLD.status():
        raise NotAccepted
    return objects.Cluster.get_by_uuid(WORLD.context, CLUSTER)


def _group(name):
    if name not in [row.name for row in WORLD.rows("nodegroup")]:
        raise NotAccepted
    return objects.NodeGroup.get(WORLD.context, CLUSTER, name)


def _template(name):
    return objects.ClusterTemplate.get_by_uuid(WORLD.context, cloud.id_of(name))
