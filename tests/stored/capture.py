"""Writes what today's code stores for one cluster to format-N.jsonl, if that does not exist.

magnum-capi-sandbox run --conductors 0 -- python -m testtools.run tests.stored.capture
"""

import base64
import json
from pathlib import Path

import yaml
from magnum.db.sqlalchemy import models
from oslo_db.sqlalchemy import enginefacade

from magnum_capi_driver.kube import client
from magnum_capi_driver.model import kinds, record
from magnum_capi_driver.topology import observe
from tests.operations import base

LABELS = {"boot_volume_size": "40", "audit_log_enabled": "true", "kube_tag": "v1.33.5"}


class Capture(base.OperationsTest):
    def test_capture(self):
        old = self.template("v1.33.5", labels=LABELS, keypair_id="svc-account")
        new = self.template("v1.34.1", labels=LABELS | {"kube_tag": "v1.34.1"})
        own = {"auto_scaling_enabled": "true", "max_node_count": "4", "team": "red"}
        uuid = self.cluster(old, name="Stored_1", labels=own, merge_labels=True, flavor_id="4")
        self.user.create_group(
            uuid,
            "GPU pool",
            role="gpu",
            labels={"availability_zone": "AZ2"},
            merge_labels=True,
            image_id="ubuntu-2404-gpu-kube-v1.33.5",
            flavor_id="g1.gpu",
            node_labels={"accelerator": "yes"},
            node_taints=[{"key": "gpu", "value": "only", "effect": "NoSchedule"}],
        )
        self.settle(uuid)
        self.user.upgrade(uuid, new)
        in_flight = client.connect().get(kinds.CLUSTER, *self.key(uuid))
        self.settle(uuid)
        self.poll(uuid)

        entries = [*self._rows(uuid), *self._objects(uuid), ("in flight", _trimmed(in_flight))]
        with Path(__file__).with_name(f"format-{record.FORMAT}.jsonl").open("x") as file:
            file.writelines(json.dumps(entry, default=str) + "\n" for entry in entries)

    def _rows(self, uuid):
        clusters, groups = models.Cluster.__table__, models.NodeGroup.__table__
        with enginefacade.writer.get_engine().connect() as connection:
            for table, column in ((clusters, "uuid"), (groups, "cluster_id")):
                for row in connection.execute(table.select().where(table.c[column] == uuid)):
                    yield table.name, row._asdict()

    def _objects(self, uuid):
        namespace, name = self.key(uuid)
        for kind in observe.KINDS:
            metadata_only = kind in observe.METADATA_ONLY
            for obj in client.connect().list(kind, namespace, metadata_only=metadata_only):
                if observe.owner(kind, obj) == name:
                    yield "object", _trimmed(obj)
        secret = client.connect().get(kinds.SECRET, namespace, f"{name}-cloud")
        clouds = base64.b64decode(secret["data"]["clouds.yaml"]).decode()
        password = yaml.safe_load(clouds)["clouds"]["openstack"]["auth"]
        yield "clouds.yaml", clouds.replace(password["application_credential_secret"], "removed")
        selector = f"magnum.openstack.org/cluster-uuid={uuid}"
        for secret in client.connect().list(kinds.SECRET, namespace, selector, metadata_only=True):
            yield "secret", _trimmed(secret)


def _trimmed(obj):
    obj["metadata"].pop("managedFields", None)
    return obj
