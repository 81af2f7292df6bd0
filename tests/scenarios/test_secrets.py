"""No secret of a cluster's life shows anywhere but in the Secrets that hold it."""

import base64
import json
import re

import yaml

from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from tests.scenarios.base import Scenario

PRIVATE_KEY = re.compile(r"PRIVATE KEY-----\n.+\n(.{60})")


def spellings(secret):
    """Yield it as text, and as base64 at each offset that it can have in a longer text."""
    yield secret
    for offset in range(3):
        encoded = base64.b64encode(secret[offset:].encode()).decode()
        yield encoded[: len(secret[offset:]) // 3 * 4]


class SecretsTest(Scenario):
    def test_a_whole_life_shows_no_secret(self):
        labels = {"auto_scaling_enabled": "true", "max_node_count": "2"}
        uuid = self.cluster(self.template(labels=labels))
        found, shown = {}, []

        def look():
            metadata = self.kube.cluster(uuid)["metadata"]
            shown.extend([self.row(uuid), self.nodegroup(uuid, "default-worker")])
            for kind in KINDS:
                for item in self.kube.find(kind, namespace=metadata["namespace"]):
                    if kind != "Secret":
                        shown.append(item)
                    elif item["metadata"]["name"].startswith(metadata["name"]):
                        shown.append(item["metadata"])
                        found.update(self.secrets_in(item))

        look()
        self.openstack("coe credential rotate", uuid)
        look()
        self.wait_for_status(uuid, "UPDATE_COMPLETE")
        shown.append(self.refused("coe cluster upgrade", uuid, self.template(flavor="m1.tiny")))
        self.upgrade(uuid, self.template(image="ubuntu-2404-kube-v1.34.1", labels=labels))
        look()
        self.delete(uuid)

        kinds = list(found.values())
        self.assertEqual(2, kinds.count("credential"))
        self.assertLessEqual(4, kinds.count("key"))
        logs = [*self.folder.glob("logs/conductor-*.log"), self.folder / "logs/magnum-api.log"]
        text = json.dumps(shown) + "".join(log.read_text() for log in logs)
        self.assertTrue(re.search(f"notification.magnum.cluster.delete .*{uuid}", text))
        leaked = [
            kind for secret, kind in found.items() if any(s in text for s in spellings(secret))
        ]
        self.assertEqual([], leaked)

    def secrets_in(self, item):
        for key, value in item.get("data", {}).items():
            text = base64.b64decode(value).decode(errors="replace")
            if key == "clouds.yaml":
                auth = yaml.safe_load(text)["clouds"]["openstack"]["auth"]
                yield auth["application_credential_secret"], "credential"
            elif key == "token":
                yield text, "token"
            yield from ((line, "key") for line in PRIVATE_KEY.findall(text))
