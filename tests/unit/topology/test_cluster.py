import base64
import copy
import re
from dataclasses import replace

import testtools
from hypothesis import given, settings, strategies

from magnum_capi_driver.model import names, placement
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.observed import Machine, Observed
from magnum_capi_driver.model.record import Taint, decode
from magnum_capi_driver.topology import cluster, cluster_class, secrets
from tests.unit.topology import planned
from tests.unit.topology.planned import MASTERS, WORKERS, View, id_of, view

PLAIN = planned.template()
DEFER = "topology.cluster.x-k8s.io/defer-upgrade"
LABEL_VALUE = r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?"


def leaves(value):
    if isinstance(value, dict | list) and value:
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def group_view(name="extra", source=PLAIN, **fields):
    record = planned.with_group(planned.created(source), source, name, **fields)
    return View(cluster.render(record)), record.groups[-1].topology_name


class ClassTest(testtools.TestCase):
    def test_the_name_is_that_of_this_content(self):
        # A new name moves every cluster to a new class at its next upgrade: change it on purpose.
        self.assertEqual("magnum-fc6cd26b49", cluster_class.NAME)

    def test_patches_hold_no_go_template(self):
        *_, last = made = cluster_class.objects("somewhere")
        self.assertEqual("ClusterClass", last["kind"])
        self.assertNotIn("{{", "".join(leaf for leaf in leaves(made) if isinstance(leaf, str)))

    def test_authorities_are_where_cluster_api_looks(self):
        record = planned.created(PLAIN)
        made = secrets.authorities(record, (b"1", b"2"), (b"3", b"4"), (b"5", b"6"))
        found = {
            secret["metadata"]["name"].removeprefix(record.name): b"".join(
                base64.b64decode(secret["data"][key]) for key in ("tls.crt", "tls.key")
            )
            for secret in made
            if secret["metadata"]["labels"]["cluster.x-k8s.io/cluster-name"] == record.name
        }
        self.assertEqual({"-ca": b"12", "-etcd": b"34", "-proxy": b"56"}, found)


class RenderTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.record = planned.created(PLAIN)
        self.stored = copy.deepcopy(cluster.render(self.record))

    def test_the_record_travels_with_the_cluster(self):
        self.assertEqual(
            self.record, decode(self.stored["metadata"]["annotations"][names.RECORD_ANNOTATION])
        )

    @settings(derandomize=True, deadline=None, max_examples=40)
    @given(strategies.text(max_size=242) | strategies.just("Long_Name." * 24))
    def test_any_cluster_name_gives_valid_names_and_labels(self, name):
        source = planned.template({"fixed_subnet_cidr": "10.9.0.0/24"})
        first, second = (
            cluster.render(planned.created(source, name=name + end))["metadata"] for end in "12"
        )
        self.assertNotEqual(first["name"], second["name"])
        # Cluster API adds two random parts to make a control plane machine's host name.
        self.assertTrue(re.fullmatch("[a-z0-9][-a-z0-9]{0,50}", first["name"]), first["name"])
        for value in first["labels"].values():
            self.assertTrue(re.fullmatch(LABEL_VALUE, value), value)

    def test_what_is_unset_is_left_out(self):
        seen = View(self.stored)
        self.assertEqual({"flavorID", "image", "serverGroup"}, set(seen.server(WORKERS)))
        self.assertEqual({"format", "joinConfiguration"}, set(seen.kubeadm(WORKERS)))
        self.assertNotIn("failureDomain", seen.pools[WORKERS])
        specs = [seen.infrastructure, seen.variables(MASTERS), seen.variables(WORKERS)]
        self.assertEqual([], [leaf for leaf in leaves(specs) if leaf in (None, "", [], {})])

    def test_a_resize_by_a_newer_driver_keeps_the_machines_and_the_class(self):
        older = View(self.stored)
        older.server(WORKERS)["configDrive"] = True
        older.kubeadm(MASTERS)["verbosity"] = 5
        older.topology["classRef"]["name"] = "magnum-older"
        record = self.record.with_group(replace(self.record.default_workers, count=0))
        untouched = copy.deepcopy(self.stored)

        after = cluster.render(record, self.stored)

        self.assertEqual(untouched, self.stored)
        older.pools[WORKERS]["replicas"] = 0
        self.assertEqual(older.topology, after["spec"]["topology"])
        self.assertEqual(set(), cluster.replaced(untouched, after))

    def test_an_upgrade_keeps_the_stored_form_of_what_the_provider_freezes(self):
        older = View(self.stored).infrastructure
        older["disableAPIServerFloatingIP"] = False
        older["apiServerLoadBalancer"]["provider"] = "amphorav2"
        labels = {"octavia_provider": "ovn", "api_master_lb_allowed_cidrs": "10.1.0.0/16,192.0.2.9"}
        new = planned.template(labels, dns_nameserver="192.0.2.53")

        after = planned.render_upgrade(planned.upgraded(self.record, PLAIN, new), self.stored)

        older["apiServerLoadBalancer"]["allowedCIDRs"] = ["10.1.0.0/16", "192.0.2.9/32"]
        older["managedSubnets"][0]["dnsNameservers"] = ["192.0.2.53"]
        self.assertEqual(older, View(after).infrastructure)
        back = View(planned.render_upgrade(self.record, after)).infrastructure
        self.assertEqual({"enabled": True, "provider": "amphorav2"}, back["apiServerLoadBalancer"])

    def test_what_others_wrote_stays(self):
        self.stored["metadata"] |= {"resourceVersion": "7", "finalizers": ["cluster"]}
        self.stored["metadata"]["annotations"]["theirs"] = "1"
        self.stored["spec"]["controlPlaneEndpoint"] = {"host": "192.0.2.1", "port": 6443}
        pool = View(self.stored).pools[WORKERS]
        pool["rollout"]["after"] = "2026-01-01T00:00:00Z"
        pool["metadata"]["annotations"] = {"theirs": "2"}
        self.assertEqual(self.stored, planned.render_upgrade(self.record, self.stored))

    def test_a_held_group_is_replaced_only_when_it_is_let_go(self):
        record = planned.with_group(self.record, PLAIN, "gpu")
        before = cluster.render(record)
        ahead = replace(record, version="v1.35.0")
        for group in record.groups[:2]:
            ahead = ahead.with_group(replace(group, version="v1.35.0"))
        held = cluster.render(ahead, before)
        moved = cluster.render(ahead.with_group(replace(record.groups[2], version="v1.35.0")), held)

        self.assertIn(DEFER, View(held).pools["gpu"]["metadata"]["annotations"])
        self.assertEqual({MASTERS, WORKERS}, cluster.replaced(before, held))
        self.assertNotIn("annotations", View(moved).pools["gpu"]["metadata"])
        self.assertEqual({"gpu"}, cluster.replaced(held, moved))

    def test_the_batch_size_is_the_surge_and_replaces_nothing(self):
        record = self.record.with_group(replace(self.record.default_workers, batch_size=3))
        after = cluster.render(record, self.stored)
        strategy = View(after).pools[WORKERS]["rollout"]["strategy"]
        self.assertEqual({"maxSurge": 3, "maxUnavailable": 0}, strategy["rollingUpdate"])
        self.assertEqual(set(), cluster.replaced(self.stored, after))


class NetworkTest(testtools.TestCase):
    def test_an_existing_network_is_reused(self):
        spec = view(fixed_network="shared", floating_ip_enabled=False, keypair="key").infrastructure
        self.assertEqual({"id": id_of("shared")}, spec["network"])
        self.assertEqual([{"id": id_of("subnet")}], spec["subnets"])
        self.assertNotIn("managedSubnets", spec)
        self.assertTrue(spec["disableAPIServerFloatingIP"])
        (ssh,) = spec["managedSecurityGroups"]["allNodesSecurityGroupRules"]
        self.assertEqual((22, "10.6.0.0/16"), (ssh["portRangeMin"], ssh["remoteIPPrefix"]))

    def test_only_an_address_on_a_machine_needs_the_hook(self):
        alone = view({"api_server_floating_ip": "192.0.2.7"}, master_lb_enabled=False)
        self.assertEqual("192.0.2.7", alone.infrastructure["apiServerFloatingIP"])
        self.assertNotIn("apiServerLoadBalancer", alone.infrastructure)
        self.assertIn(names.ADDRESS_HOOK, alone.pools[MASTERS]["metadata"]["annotations"])
        self.assertNotIn("annotations", view().pools[MASTERS]["metadata"])

    def test_what_cannot_work_is_refused(self):
        allowed = {"api_master_lb_allowed_cidrs": "192.0.2.0/24"}
        for labels, fields, cause in (
            (allowed, {"master_lb_enabled": False}, "api_master_lb_allowed_cidrs"),
            (allowed | {"octavia_provider": "OVN"}, {}, "api_master_lb_allowed_cidrs"),
            ({"calico_ipv4pool": "10.6.0.0/20"}, {"fixed_network": "shared"}, "overlaps"),
            ({"service_cluster_ip_range": "10.100.1.0/24"}, {}, "overlaps"),
            ({"oidc_issuer_url": "https://id.example.com"}, {}, "oidc_client_id"),
            ({"api_server_cert_sans": ",".join(f"a{n}" for n in range(100))}, {}, "more than 99"),
            ({}, {"insecure_registry": "10.0.0.0/8"}, "insecure_registry"),
        ):
            self.assertIn(cause, self.assertRaises(Refusal, view, labels, **fields).summary)


class ZoneTest(testtools.TestCase):
    def test_volumes_follow_their_machines_unless_told_otherwise(self):
        labels = {"boot_volume_size": "40", "availability_zone": "az2"}
        spread = labels | {"control_plane_availability_zones": "az3, az1"}
        etcd = {"etcd_volume_size": "10", "etcd_blockdevice_volume_az": "az2"}
        for given_labels, zones, master, worker in (
            (labels, ["az2"], {"name": "az2"}, {"name": "az2"}),
            (spread, ["az1", "az3"], {"from": "Machine"}, {"name": "az2"}),
            (spread | etcd, ["az1", "az3"], {"from": "Machine"}, {"name": "az2"}),
            (spread | {"boot_volume_availability_zone": "s"}, ["az1", "az3"], *[{"name": "s"}] * 2),
            (labels | {"availability_zone": "hall 2"}, ["hall 2"], *[{"from": "Machine"}] * 2),
        ):
            seen = view(given_labels)
            self.assertEqual(zones, seen.infrastructure["controlPlaneAvailabilityZones"])
            self.assertEqual(master, seen.server(MASTERS)["rootVolume"]["availabilityZone"])
            self.assertEqual(worker, seen.server(WORKERS)["rootVolume"]["availabilityZone"])

    def test_only_a_new_master_in_an_old_zone_is_misplaced(self):
        def master(name, zone, up_to_date):
            fields = {"topology_name": MASTERS, "version": "v1.34.1", "created_at": 0}
            return Machine(name=name, zone=zone, up_to_date=up_to_date, **fields)

        machines = (master("a", "az1", False), master("b", "az1", True), master("c", "az2", True))
        observed = Observed(cluster=None, machines=machines)
        moved = planned.created(planned.template({"availability_zone": "az2"}))
        self.assertEqual([machines[1]], placement.misplaced(moved, observed))
        self.assertEqual([], placement.misplaced(planned.created(PLAIN), observed))


class GroupTest(testtools.TestCase):
    def test_an_empty_autoscaled_group_describes_its_nodes(self):
        seen, pool = group_view(
            source=planned.template({"auto_scaling_enabled": "true", "availability_zone": "az1"}),
            role="gpu",
            flavor_id="gpu",
            node_count=0,
            max_node_count=4,
            node_labels={"tier": "batch"},
            node_taints=(Taint(key="gpu", value="yes", effect="NoSchedule"),),
        )
        annotations = seen.pools[pool]["metadata"]["annotations"]
        found = {key.split("/")[1]: value for key, value in annotations.items()}
        self.assertNotIn("replicas", seen.pools[pool])
        for label in (
            "tier=batch",
            "node-role.kubernetes.io/gpu=",
            "topology.kubernetes.io/zone=az1",
        ):
            self.assertIn(label, found["labels"].split(","))
        expected = {
            "cluster-api-autoscaler-node-group-min-size": "0",
            "cluster-api-autoscaler-node-group-max-size": "4",
            "cpu": "4",
            "memory": "8192Mi",
            "ephemeral-disk": "80Gi",
            "gpu-count": "2",
            "gpu-type": "nvidia.com/gpu",
            "taints": "gpu=yes:NoSchedule",
        }
        self.assertEqual(expected | {"labels": found["labels"]}, found)

    def test_healing_mends_one_node_and_stops_when_most_are_down(self):
        for size in range(1, 12):
            pool = View(cluster.render(planned.created(PLAIN, workers=size))).pools[WORKERS]
            limit = pool["healthCheck"]["remediation"]["triggerIf"]["unhealthyLessThanOrEqualTo"]
            # Upstream rounds a percentage down.
            most = limit if isinstance(limit, int) else size * int(limit.rstrip("%")) // 100
            self.assertEqual(max(1, size // 2), most, size)

    @settings(derandomize=True, deadline=None, max_examples=60)
    @given(*[strategies.text(min_size=1, max_size=80) | strategies.just("control-plane")] * 2)
    def test_any_name_and_role_give_labels_that_a_node_may_have(self, name, role):
        seen, pool = group_view(f"g{name}", role=role)
        synced = seen.pools[pool]["metadata"]["labels"]
        claimed = planned.kubelet_options(seen.kubeadm(pool))["node-labels"].split(",")
        self.assertNotIn("node-role.kubernetes.io/control-plane", synced)
        self.assertEqual([], [label for label in claimed if "kubernetes.io" in label])
        for key, value in [*synced.items(), *(label.split("=") for label in claimed)]:
            self.assertTrue(re.fullmatch(f"[a-z0-9.-]+/{LABEL_VALUE}", key), key)
            self.assertTrue(re.fullmatch(LABEL_VALUE, value), value)

    def test_node_labels_and_taints_that_a_kubelet_would_refuse_are_refused(self):
        twice = tuple(Taint(key="a", value=value, effect="NoSchedule") for value in "xy")
        for fields in (
            {"node_labels": {"a": "b,node-role.kubernetes.io/x="}},
            {"node_labels": {"{{ a }}": "b"}},
            {"node_labels": {f"label-{n}": "x" * 60 for n in range(20)}},
            {"node_taints": (Taint(key="a", value="$HOME", effect="NoSchedule"),)},
            {"node_taints": twice},
        ):
            self.assertRaises(Refusal, group_view, **fields)
