"""The guarantees, as checks on the world. Each returns what is wrong."""

import base64
import json

from magnum_capi_driver.model import kinds, names
from tests.simulation import cloud, controllers
from tests.simulation.world import TEMPLATES, WORLD

_TEMPLATES = {cloud.id_of(name): content for name, content in TEMPLATES.items()}


def facts(record):
    """Return what users can ask for, by its subject and name."""
    if record is None:
        return {}
    found = {("cluster", "template"): record.template_id, ("cluster", "version"): record.version}
    for group in record.groups:
        found |= {
            (group.uuid, "count"): group.count,
            (group.uuid, "maximum"): group.max_count,
            (group.uuid, "image"): group.image.id,
            (group.uuid, "flavor"): group.flavor.id,
        }
    return found


def machines_differ(record):
    """No group in a schedule has an image or a flavor of its own, so all follow the template."""
    image, flavor = _TEMPLATES[record.template_id]
    wanted = sorted(
        (group.topology_name, image, cloud.id_of(image), cloud.id_of(flavor), True)
        for group in record.groups
        for _ in range(group.count)
    )
    found = controllers.running(WORLD.api)
    return [] if found == wanted else [f"machines differ from the record: {found} != {wanted}"]


def at_rest(must_be_gone=False, orphans_by_magnum=False):
    """What is wrong with an end state."""
    status, record = WORLD.status(), WORLD.record()
    if must_be_gone and status:
        return [f"an accepted delete is lost: {status}"]
    if record is None:
        if status not in (None, "CREATE_FAILED"):
            return [f"there is no Cluster, and the status is {status}"]
        return [] if status else _left_behind(orphans_by_magnum)
    if status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE") or record.operation:
        reason = status and WORLD.rows("cluster")[0].status_reason
        return [f"the cluster does not come to rest: {status} ({reason}), {record.operation}"]
    return machines_differ(record) + _rows_differ(record) + _cloud_differs(record)


def _rows_differ(record):
    image, flavor = _TEMPLATES[record.template_id]
    (row,) = WORLD.rows("cluster")
    pairs = {
        "template": (row.cluster_template_id, record.template_id),
        "flavors": ((row.flavor_id, row.master_flavor_id), (flavor, flavor)),
        "kube_tag": (json.loads(row.labels)["kube_tag"], image),
        "coe_version": (row.coe_version, image),
    }
    rows = {row.uuid: row for row in WORLD.rows("nodegroup")}
    for group in record.groups:
        if not (row := rows.pop(group.uuid, None)):
            return [f"a group has no row: {group.name}"]
        pairs[f"a group's row: {group.name}"] = (
            (row.node_count, row.max_node_count, row.image_id, row.flavor_id, row.status[7:]),
            (group.count, group.max_count, image, flavor, "COMPLETE"),
        )
    # The row of a group that was never created stays, to say why.
    for row in rows.values():
        pairs[f"a stray row: {row.name}"] = (row.status, row.node_count), ("CREATE_FAILED", 0)
    return [f"rows differ in {name}: {a} != {b}" for name, (a, b) in pairs.items() if a != b]


def _cloud_differs(record):
    problems = []
    secret = WORLD.api.of(kinds.SECRET).get(names.cloud_secret(record.name), {"data": {}})
    login = base64.b64decode(secret["data"].get("clouds.yaml", "")).decode()
    working = WORLD.cloud.made["application_credentials"]
    if record.credential.id not in working or not any(each in login for each in working):
        problems.append("the cluster has no working credential")
    if {group.server_group_id for group in record.groups} - {None, *WORLD.cloud.made[_GROUPS]}:
        problems.append("a server group in use is deleted")
    return problems


def _left_behind(orphans_by_magnum):
    # The Lease of a holder that died expires, and the next holder removes it.
    left = [kind for kind, found in WORLD.api.objects.items() if found and kind != "Lease"]
    left += [kind for kind, found in WORLD.cloud.made.items() if found]
    if not orphans_by_magnum:
        left += [table for table in ("nodegroup", "x509keypair") if WORLD.rows(table)]
    return [f"left behind: {', '.join(left)}"] if left else []


_GROUPS = "server_groups"
