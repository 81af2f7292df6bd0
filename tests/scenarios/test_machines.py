"""Labels and fields that shape machines, found where upstream's controllers read them."""

from magnum_capi_driver.sandbox.controllers.objects import dig
from tests.scenarios.base import Scenario
from tests.unit.topology.planned import api_options, files, kubelet_options

GCM = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"
RANGES = ["192.0.2.0/24", "198.51.100.0/24"]
HINT = {"name": "different_failure_domain", "value": {"type": "Bool", "bool": True}}
BALANCER = "infrastructure.apiServerLoadBalancer"

# Label: its value, where it shows, and what is found there.
LABELS = {
    "admission_control_list": (
        "alwayspullimages",
        "api.enable-admission-plugins",
        "NodeRestriction,AlwaysPullImages",
    ),
    "api_master_lb_allowed_cidrs": (",".join(RANGES), f"{BALANCER}.allowedCIDRs", RANGES),
    "api_server_cert_sans": ("k8s.example.com", "kubeadm.apiServer.certSANs", ["k8s.example.com"]),
    "api_server_lb_availability_zone": ("az2", f"{BALANCER}.availabilityZone", "az2"),
    "api_server_lb_flavor": ("ha", f"{BALANCER}.flavor", "ha"),
    "api_server_tls_cipher_suites": (GCM, "api.tls-cipher-suites", GCM),
    "audit_log_enabled": ("True", "api.audit-log-path", "/var/log/kubernetes/audit/audit.log"),
    "audit_log_max_age": ("7", "api.audit-log-maxage", "7"),
    "audit_log_max_backup": ("0", "api.audit-log-maxbackup", "0"),
    "audit_log_max_size": ("50", "api.audit-log-maxsize", "50"),
    "auto_healing_enabled": ("false", "health_checks", 0),
    "availability_zone": ("az2", "zones.worker", "az2"),
    "boot_volume_availability_zone": ("az1", "worker.rootVolume.availabilityZone.name", "az1"),
    "boot_volume_size": ("50", "worker.rootVolume.sizeGiB", 50),
    "boot_volume_type": ("nvme", "master.rootVolume.type", "nvme"),
    "calico_ipv4pool": ("10.200.0.0/16", "network.pods.cidrBlocks", ["10.200.0.0/16"]),
    "container_infra_prefix": ("mirror.lan/k8s/", "kubeadm.imageRepository", "mirror.lan/k8s"),
    "control_plane_availability_zones": ("az3", "zones.master", "az3"),
    "different_failure_domain": ("true", "worker.schedulerHintAdditionalProperties", [HINT]),
    "dns_cluster_domain": ("k8s.internal", "network.serviceDomain", "k8s.internal"),
    "docker_volume_type": ("rbd1", "disks.containerd.storage.volume.type", "rbd1"),
    "etcd_volume_size": ("10", "disks.etcd.sizeGiB", 10),
    "etcd_volume_type": ("nvme", "disks.etcd.storage.volume.type", "nvme"),
    "etcd_blockdevice_volume_az": ("az3", "disks.etcd.storage.volume.availabilityZone.name", "az3"),
    "extra_network_names": ("dev-k8s", "worker_ports", 2),
    "fixed_subnet_cidr": ("10.9.0.0/24", "subnet.cidr", "10.9.0.0/24"),
    "keystone_auth_enabled": (
        "true",
        "api.authentication-token-webhook-config-file",
        "/etc/kubernetes/keystone/webhook.yaml",
    ),
    "kubelet_tls_cipher_suites": (GCM, "kubelet.tls-cipher-suites", GCM),
    "master_lb_floating_ip_enabled": ("false", "infrastructure.disableAPIServerFloatingIP", True),
    "octavia_provider": ("amphora", f"{BALANCER}.provider", "amphora"),
    "oidc_client_id": ("it's: #1", "api.oidc-client-id", "it's: #1"),
    "oidc_groups_claim": ("groups", "api.oidc-groups-claim", "groups"),
    "oidc_groups_prefix": ("id:", "api.oidc-groups-prefix", "id:"),
    "oidc_issuer_url": ("https://id.example.com", "api.oidc-issuer-url", "https://id.example.com"),
    "oidc_username_claim": ("email", "api.oidc-username-claim", "email"),
    "oidc_username_prefix": ("oidc:", "api.oidc-username-prefix", "oidc:"),
    "server_group_policies": ("soft-affinity", "policy", "soft-affinity"),
    "service_cluster_ip_range": ("10.250.0.0/16", "network.services.cidrBlocks", ["10.250.0.0/16"]),
}
FIELDS = (
    "--docker-volume-size=20",
    "--dns-nameserver=192.0.2.53",
    "--keypair=svc-account",
    "--https-proxy=http://user:p%40ss@proxy.lan:3128",
    "--insecure-registry=registry.lan:5000",
)


def values(table):
    return {name: value for name, (value, _, _) in table.items()}


class MachinesTest(Scenario):
    def places(self, uuid):
        master, worker = self.kube.machines(uuid)
        (infrastructure,) = self.kube.owned(uuid, "OpenStackCluster")
        (control_plane,) = self.kube.owned(uuid, "KubeadmControlPlane")
        (bootstrap,) = self.kube.owned(uuid, "KubeadmConfigTemplate")
        kubeadm, joining = (
            control_plane["spec"]["kubeadmConfigSpec"],
            dig(bootstrap, "spec.template.spec"),
        )
        master_spec, worker_spec = (
            master.openstack_machine["spec"],
            worker.openstack_machine["spec"],
        )
        cloud = self.cloud.inventory()
        servers = {server["name"]: server for server in cloud["servers"]}
        groups = {group["id"]: group for group in cloud["server_groups"]}
        return {
            "network": self.kube.cluster(uuid)["spec"]["clusterNetwork"],
            "infrastructure": infrastructure["spec"],
            "subnet": dig(infrastructure, "spec.managedSubnets", [{}])[0],
            "control_plane": control_plane["spec"],
            "kubeadm": kubeadm["clusterConfiguration"],
            "api": api_options(kubeadm),
            "bootstrap": joining,
            "kubelet": kubelet_options(joining),
            "master": master_spec,
            "worker": worker_spec,
            "worker_ports": len(worker_spec.get("ports", [])),
            "disks": {disk["name"]: disk for disk in master_spec.get("additionalBlockDevices", [])},
            "zones": {
                "master": servers[master.name]["zone"],
                "worker": servers[worker.name]["zone"],
            },
            "policy": groups[servers[worker.name]["group_id"]]["policy"],
            "health_checks": len(self.kube.owned(uuid, "MachineHealthCheck")),
        }

    def assert_found(self, table, places):
        self.assertEqual(
            {name: expected for name, (_, _, expected) in table.items()},
            {name: dig(places, path) for name, (_, path, _) in table.items()},
        )

    def test_each_label_shows_where_upstream_reads_it(self):
        uuid = self.cluster(self.template(*FIELDS, labels=values(LABELS)))
        places = self.places(uuid)

        self.assert_found(LABELS, places)
        self.assertEqual(["192.0.2.53"], places["subnet"]["dnsNameservers"])
        self.assertEqual("svc-account", places["worker"]["sshKeyName"])
        written = "".join(files(places["bootstrap"]).values())
        self.assertIn("HTTPS_PROXY=http://user:p%%40ss@proxy.lan:3128", written)
        self.assertIn("https://registry.lan:5000", written)

    def test_flatcar_with_cilium_behind_ovn(self):
        table = {
            "cilium_ipv4pool": ("10.200.0.0/16", "network.pods.cidrBlocks", ["10.200.0.0/16"]),
            "etcd_blockdevice_size": ("10", "disks.etcd.sizeGiB", 10),
            "octavia_provider": ("ovn", f"{BALANCER}.provider", "ovn"),
        }
        options = {"image": "flatcar-kube-v1.34.1", "network_driver": "cilium"}
        uuid = self.cluster(self.template(*FIELDS, labels=values(table), **options))
        places = self.places(uuid)

        self.assert_found(table, places)
        self.assertEqual("ignition", places["bootstrap"]["format"])
        self.assertEqual(2, places["health_checks"])
        self.assertEqual(60, dig(places, "control_plane.rollout.before.certificatesExpiryDays"))
        for each in self.kube.machines(uuid):
            limits = each.machine["spec"]["deletion"]
            self.assertEqual(600, limits["nodeDrainTimeoutSeconds"])
            self.assertEqual(300, limits["nodeVolumeDetachTimeoutSeconds"])

    def test_an_upgrade_replaces_only_the_machines_that_its_labels_shape(self):
        labels = {"control_plane_availability_zones": "az1"}
        uuid = self.cluster(self.template(labels=labels))
        for change, expected in (
            ({"api_master_lb_allowed_cidrs": ",".join(RANGES)}, [False, False]),
            ({"extra_network_names": "dev-k8s"}, [False, True]),
            ({"control_plane_availability_zones": "az2"}, [True, False]),
        ):
            before = {each.name for each in self.kube.machines(uuid)}
            labels |= change
            self.upgrade(uuid, self.template(labels=labels))
            replaced = [each.name not in before for each in self.kube.machines(uuid)]
            self.assertEqual(expected, replaced, change)

        self.assertEqual("az2", self.kube.machines(uuid)[0].machine["spec"]["failureDomain"])
        name = self.row(uuid)["stack_id"]
        (listener,) = [each for each in self.cloud.inventory()["listeners"] if name in each["name"]]
        self.assertEqual(set(), set(RANGES) - set(listener["allowed_cidrs"]))
