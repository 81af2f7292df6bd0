"""Tests of the kube layer alone: a namespace of their own, reached through the front."""

import base64

import tenacity

from magnum_capi_driver.kube import client
from tests.operations.base import OperationsTest
from tests.operations.front import Front


class KubeTest(OperationsTest):
    def setUp(self):
        super().setUp()
        # Secrets stand for any kind here, with more verbs than the driver's role has on them.
        self.front = self.useFixture(Front(self.folder, user="admin"))
        self.patch(client, "BACKOFF", tenacity.wait_none())
        self.client = client.connect()
        self.namespace = self.unique("test")
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}
        self.kube.api.request("POST", "/api/v1/namespaces", namespace)

    def secret(self, name, value="", **labels):
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": self.namespace, "name": name, "labels": labels},
            "data": {"value": base64.b64encode(value.encode()).decode()},
        }
