"""What a machine is told to do, tried with the programs that would do it."""

import json
import re
import shlex
import subprocess
from pathlib import Path
from urllib.parse import unquote

import fixtures
import testtools
from hypothesis import given, settings, strategies

from magnum_capi_driver.model.record import Proxy
from tests.unit.topology import planned
from tests.unit.topology.planned import MASTERS, WORKERS, view

PROXY_UNIT = "/etc/systemd/system/containerd.service.d/magnum-proxy.conf"
APT = "/etc/apt/apt.conf.d/90magnum-proxy"
OIDC = {"oidc_issuer_url": "https://id.example.com", "oidc_client_id": "kubernetes"}
PIECES = strategies.sampled_from(
    [
        "{{ 7*7 }}",
        "{%",
        "{#",
        "$(id)",
        "$$",
        "${HOME}",
        "`",
        "'",
        '"',
        "\\",
        "%n",
        ": ",
        " #",
        "é",
        "a",
    ]
)
AWKWARD = strategies.lists(PIECES, min_size=1, max_size=6).map(
    lambda pieces: f"x{''.join(pieces)}x"
)
quick = settings(derandomize=True, deadline=None, max_examples=60)


def environment(unit):
    """Read Environment= lines as systemd does."""
    header, *lines = unit.splitlines()
    assert header == "[Service]", header
    words = [shlex.split(line.removeprefix("Environment=")) for line in lines]
    return dict(re.sub("%(.)", lambda m: {"%": "%"}[m[1]], word).split("=", 1) for (word,) in words)


class TextStaysTextTest(testtools.TestCase):
    @quick
    @given(AWKWARD, strategies.sampled_from(["ubuntu", "flatcar"]))
    def test_an_option_reaches_the_api_server_as_typed(self, text, image):
        spec = view(OIDC | {"oidc_username_prefix": text}, image_id=image).kubeadm(MASTERS)
        plain = view(OIDC, image_id=image).kubeadm(MASTERS)
        flags = [f"--{name}={value}" for name, value in planned.api_options(spec).items()]
        if folder := spec["joinConfiguration"].get("patches", {}).get("directory"):
            patch = json.loads(planned.files(spec)[f"{folder}/kube-apiserver+json.json"])
            flags += [operation["value"].replace("$$", "$") for operation in patch]

        self.assertIn(f"--oidc-username-prefix={text}", flags)
        for marker in ("{{", "{%", "{#", "$"):
            self.assertEqual(repr(plain).count(marker), repr(spec).count(marker), marker)

    @quick
    @given(AWKWARD | strategies.just("a\nExecStart=/bin/false"))
    def test_a_proxy_reaches_containerd_and_apt_as_one_value(self, password):
        url = f"http://user:{password}@proxy:3128"
        written = planned.files(view(proxy=Proxy(https=url, exclude=password)).kubeadm(WORKERS))
        variables = environment(written[PROXY_UNIT])
        self.assertEqual({"HTTPS_PROXY", "NO_PROXY"}, set(variables))
        self.assertEqual(url, unquote(variables["HTTPS_PROXY"]))
        self.assertEqual(url, unquote(re.fullmatch(r'\S+ "([^"\s]+)";\n', written[APT])[1]))


class HostTest(testtools.TestCase):
    def test_the_cluster_itself_is_never_reached_through_the_proxy(self):
        proxy = Proxy(http=" proxy:3128 ", exclude="a.example, localhost")
        written = planned.files(view(proxy=proxy, image_id="rockylinux").kubeadm(MASTERS))
        direct = (
            "a.example,localhost,127.0.0.1,10.0.0.0/24,10.100.0.0/16,10.254.0.0/16,.cluster.local"
        )
        self.assertEqual(
            {"HTTP_PROXY": "http://proxy:3128", "NO_PROXY": direct},
            environment(written[PROXY_UNIT]),
        )
        self.assertNotIn(APT, written)

    def test_an_insecure_registry_is_known_by_host_and_port(self):
        for typed in ("registry.lan:5000", " HTTP://Registry.lan:5000/ "):
            spec = view(insecure_registry=typed).kubeadm(WORKERS)
            text = planned.files(spec)["/etc/containerd/certs.d/registry.lan:5000/hosts.toml"]
            self.assertIn('server = "http://registry.lan:5000"', text)

    def test_the_pause_image_moves_to_the_mirror_in_containerd_1_and_2(self):
        config = Path(self.useFixture(fixtures.TempDir()).path, "config.toml")
        text = "  sandbox_image = \"{0}/pause:3.9\"\n  sandbox = '{0}/pause:3.10'\n  other = 1\n"
        config.write_text(text.format("registry.k8s.io"))
        spec = view({"container_infra_prefix": "Mirror.lan:5000/k8s/"}).kubeadm(WORKERS)
        edit, *rest = spec["preKubeadmCommands"]
        subprocess.run(edit.replace("/etc/containerd", str(config.parent)), shell=True, check=True)
        self.assertEqual(text.format("mirror.lan:5000/k8s"), config.read_text())
        self.assertIn("systemctl restart containerd", rest)

    def test_disks_are_named_in_novas_order(self):
        for image, flavor, kind, containerd, etcd in (
            ("ubuntu", "plain", "volume", "vdb", "vdc"),
            ("scsi", "plain", "volume", "sdb", "sdc"),
            ("ubuntu", "ephemeral", "volume", "vdc", "vdd"),
            ("ubuntu", "swapping", "volume", "vdd", "vde"),
            ("ubuntu", "ephemeral", "local", "vdc", "vdb"),
            ("flatcar", "swapping", "local", "vdd", "vdb"),
        ):
            labels = {"etcd_volume_size": "10", "etcd_blockdevice_type": kind}
            seen = view(labels, image_id=image, master_flavor_id=flavor, docker_volume_size=20)
            spec = seen.kubeadm(MASTERS)
            devices = {each["label"]: each["device"] for each in spec["diskSetup"]["filesystems"]}
            mounted = {
                path: devices[name.removeprefix("LABEL=")] for name, path, *_ in spec["mounts"]
            }
            self.assertEqual(
                {"/var/lib/containerd": f"/dev/{containerd}", "/var/lib/etcd": f"/dev/{etcd}"},
                mounted,
            )
            attached = [each["name"] for each in seen.server(MASTERS)["additionalBlockDevices"]]
            self.assertEqual(["containerd", "etcd"], attached)
