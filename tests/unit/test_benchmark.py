import json

import testtools

from benchmarks import report
from benchmarks.fleet import tenth
from benchmarks.results import Run
from benchmarks.storage import Snapshot

UUID = "8d8edf5a-8e81-4e50-b53a-11fba9f7cd6a"
GROUP = "1f0c77aa-0000-4000-8000-000000000001"
UID = "c0ffee42-0000-4000-8000-000000000002"


def original(name):
    cluster = {"metadata": {"name": name, "uid": UID, "annotations": {"ids": f"{UUID} {GROUP}"}}}
    return Snapshot(
        {"uuid": UUID, "stack_id": name},
        [{"uuid": GROUP, "cluster_id": UUID}],
        {
            f"/registry/cluster.x-k8s.io/clusters/space/{name}": json.dumps(cluster).encode(),
            f"/registry/secrets/space/{name}-ca": b"k8s\x00\xff" + name.encode(),
        },
    )


def run_of(case, **seconds):
    run = Run("100", "")
    for driver, samples in seconds.items():
        for value in samples:
            sample = {"requests": 0, "cpu_s": value, "wall_s": value, "rss_mib": 100 + value}
            run.add(case, driver.replace("_", "-"), sample)
    return run


class Clones(testtools.TestCase):
    def test_a_clone_has_new_ids_that_agree_between_its_rows_and_objects(self):
        for name in ("bench-8d8edf5a8e814e50", "kube-qmjx0"):
            source = original(name)
            clone = source.clone(7)
            stored, secret = clone.objects.values()
            metadata, [group] = json.loads(stored)["metadata"], clone.groups

            self.assertEqual(clone.row["stack_id"], metadata["name"])
            self.assertEqual(f"{clone.uuid} {group['uuid']}", metadata["annotations"]["ids"])
            self.assertEqual(clone.uuid, group["cluster_id"])
            self.assertEqual(b"k8s\x00\xff" + metadata["name"].encode(), secret)
            self.assertEqual(len(name), len(metadata["name"]))
            new = {clone.uuid, group["uuid"], metadata["uid"], metadata["name"], *clone.objects}
            self.assertFalse(new & {UUID, GROUP, UID, name, *source.clone(8).objects})

    def test_ten_tenths_cover_the_fleet_and_then_begin_again(self):
        fleet = range(100)
        self.assertEqual(list(fleet), [member for at in range(10) for member in tenth(fleet, at)])
        self.assertEqual(tenth(fleet, 0), tenth(fleet, 10))
        self.assertEqual([0], list(tenth(range(1), 3)))


class Reports(testtools.TestCase):
    def test_a_row_holds_medians_and_the_peak_of_memory(self):
        row = {"case": "resize", "clusters": 100, "driver": "ours", "requests": 0}
        self.assertEqual(
            [row | {"cpu_s": 2, "wall_s": 2, "rss_mib": 109}],
            run_of("resize", ours=[9, 1, 2]).rows(),
        )

    def test_a_ratio_is_counted_above_the_floor_and_against_the_better_peer(self):
        run = run_of("resize", noop=[1], ours=[2], magnum_capi_helm=[21], magnum_cluster_api=[5])
        self.assertIn("| 1,000 / 4,000 | 4.0x | **missed** |", report.tables([run]))
