"""What the real bootstrap provider hands to each server would boot it."""

import base64

import yaml
from jinja2 import StrictUndefined, Template

from tests.controllers import validators
from tests.scenarios.base import Scenario

INIT, JOIN = "/run/kubeadm/kubeadm.yaml", "/run/kubeadm/kubeadm-join-config.yaml"
# It would be a template, a comment and a mapping, if it did not stay text.
AWKWARD = "{{ 7 * 7 }} {% raw %} # 'a': b"
FIELDS = (
    "--docker-volume-size=20",
    "--http-proxy=http://proxy.example:3128",
    "--https-proxy=http://proxy.example:3128",
    "--no-proxy=.example",
    "--insecure-registry=registry.example:5000",
)
LABELS = {
    "admission_control_list": "AlwaysPullImages",
    "api_server_cert_sans": "api.example",
    "audit_log_enabled": "true",
    "boot_volume_size": "40",
    "container_infra_prefix": "registry.example:5000/mirror/",
    "etcd_blockdevice_size": "10",
    "keystone_auth_enabled": "true",
    "oidc_client_id": AWKWARD,
    "oidc_issuer_url": "https://login.example",
}


def render(server):
    """Evaluate user data as cloud-init does, with what OpenStack's data source would give it."""
    marker, _, template = base64.b64decode(server["user_data"]).decode().partition("\n")
    assert marker == "## template: jinja", marker
    names = {"local_hostname": server["name"], "instance_id": server["id"]}
    meta_data = {**names, "hostname": server["name"], "name": server["name"], "uuid": server["id"]}
    variables = {**names, "v1": names, "ds": {"meta_data": meta_data}}
    return Template(template, undefined=StrictUndefined).render(variables)


def kubeadm_file(user_data):
    (found,) = [f for f in yaml.safe_load(user_data)["write_files"] if f["path"] in (INIT, JOIN)]
    return found


def contents(user_data):
    for file in yaml.safe_load(user_data)["write_files"]:
        encoded = file.get("encoding") == "base64"
        yield base64.b64decode(file["content"]).decode() if encoded else file["content"]


class BootstrapDataTest(Scenario):
    def test_each_kind_of_machine_gets_valid_data(self):
        template = self.template(*FIELDS, labels=LABELS)
        uuid = self.cluster(template, "--keypair=svc-account", masters=3)
        servers = {server["name"]: server for server in self.cloud.inventory()["servers"]}

        kinds = set()
        for machine in self.kube.machines(uuid):
            server = servers[machine.name]
            user_data = render(server)
            kubeadm = kubeadm_file(user_data)
            self.assertIsNone(validators.cloud_init_schema(user_data))
            self.assertIsNone(validators.kubeadm_config_validate(kubeadm["content"]))
            self.assert_node_matches(machine, server, kubeadm["content"])
            if machine.control_plane:
                self.assertIn(AWKWARD, "".join(contents(user_data)))
            kinds.add((machine.control_plane, kubeadm["path"]))
        self.assertEqual({(True, INIT), (True, JOIN), (False, JOIN)}, kinds)

    def assert_node_matches(self, machine, server, configuration):
        """The in-memory Nodes assume this name and provider id, so check that they would be so."""
        (node,) = [
            document["nodeRegistration"]
            for document in yaml.safe_load_all(configuration)
            if document and "nodeRegistration" in document
        ]
        arguments = {each["name"]: each["value"] for each in node["kubeletExtraArgs"]}
        self.assertEqual(server["name"], node["name"])
        self.assertEqual("external", arguments["cloud-provider"])
        self.assertEqual(machine.machine["spec"]["providerID"], arguments["provider-id"])

    def test_the_validators_can_refuse(self):
        self.assertIn("runcmd", validators.cloud_init_schema("#cloud-config\nruncmd: 1\n"))
        configuration = {
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "ClusterConfiguration",
            "networking": {"podSubnet": "nonsense"},
        }
        self.assertIn("podSubnet", validators.kubeadm_config_validate(yaml.dump(configuration)))
