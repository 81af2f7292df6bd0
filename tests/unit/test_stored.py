"""What each release has stored opens whole in this one. See tests/stored."""

import json
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import testtools

from magnum_capi_driver.cloud import login
from magnum_capi_driver.model import kinds, names, record
from magnum_capi_driver.model.plans import operation, resize
from magnum_capi_driver.model.rows import Rows
from magnum_capi_driver.model.sync import Clock, decide
from magnum_capi_driver.operations import locked
from magnum_capi_driver.store import convert
from magnum_capi_driver.topology import cluster as topology
from magnum_capi_driver.topology import observe

FOLDER = Path(__file__).parents[1] / "stored"


def as_row(columns):
    times = {name: columns[name] for name in ("created_at", "updated_at")}
    return SimpleNamespace(
        **columns | {name: datetime.fromisoformat(times[name]) for name in times}
    )


class Stored:
    def __init__(self, path):
        self.entries = defaultdict(list)
        for line in path.read_text().splitlines():
            what, entry = json.loads(line)
            self.entries[what].append(entry)
        objects = self.entries["object"]
        self.cluster = next(obj for obj in objects if obj["kind"] == "Cluster")
        self.record = locked.record_of(self.cluster)
        self.observed = observe.assemble(
            [observe.reduce(kinds.BY_NAME[obj["kind"]], obj) for obj in objects]
        )
        self.rows = Rows(
            convert.cluster_row(as_row(self.entries["cluster"][0])),
            tuple(convert.group_row(as_row(row)) for row in self.entries["nodegroup"]),
        )


def variables(cluster):
    stored = cluster["spec"]["topology"]
    pools = [stored["controlPlane"], *stored["workers"]["machineDeployments"]]
    shapes = [(pool.get("name"), pool.get("failureDomain"), pool["variables"]) for pool in pools]
    return stored["classRef"], stored["version"], stored["variables"], shapes


class StoredTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        formats = range(1, record.FORMAT + 1)
        self.releases = [Stored(FOLDER / f"format-{number}.jsonl") for number in formats]

    def test_the_record_of_todays_format_loses_nothing(self):
        stored = self.releases[-1]
        for cluster in (stored.cluster, *stored.entries["in flight"]):
            text = cluster["metadata"]["annotations"][names.RECORD_ANNOTATION]
            self.assertEqual(json.loads(text), json.loads(record.encode(record.decode(text))))

    def test_the_record_means_what_it_meant(self):
        for stored in self.releases:
            opened = stored.record
            self.assertEqual(
                [
                    ("default-master", "v1.34.1", "3", 1, None, False),
                    (
                        "default-worker",
                        "v1.34.1",
                        "4",
                        1,
                        record.Bounds(minimum=0, maximum=4),
                        False,
                    ),
                    ("GPU pool", "v1.33.5", "6", 1, record.Bounds(minimum=0, maximum=4), True),
                ],
                [
                    (g.name, g.version, g.flavor.id, g.count, g.bounds, opened.holds(g))
                    for g in opened.groups
                ],
            )
            self.assertIn("flavor_id", opened.own_fields)
            self.assertEqual(
                "upgrade", locked.record_of(stored.entries["in flight"][0]).operation.name
            )

    def test_its_objects_and_its_credential_are_found(self):
        for stored in self.releases:
            metadata = stored.cluster["metadata"]
            place = metadata["namespace"], metadata["name"]
            self.assertEqual(place, locked.locate(stored.rows.cluster))
            secrets = [secret["metadata"]["name"] for secret in stored.entries["secret"]]
            self.assertIn(names.cloud_secret(stored.record.name), secrets)
            found = login.parse({"clouds.yaml": stored.entries["clouds.yaml"][0]})
            self.assertEqual(stored.record.credential.id, found.credential_id)

    def test_a_poll_finds_nothing_to_do_but_to_reword_a_reason(self):
        for stored in self.releases:
            verdict = decide(stored.rows, stored.observed, Clock(2e9, 3600, 45))
            self.assertTrue(verdict.only_reports_progress, verdict)

    def test_a_resize_replaces_no_node(self):
        for stored in self.releases:
            before = stored.record
            after = resize.plan(before, before.control_plane, 3, stored.observed)
            # As if the defaults, or the way in which machines are described, had changed since.
            after = replace(after, defaults={**after.defaults, "etcd_blockdevice_size": "10"})
            cluster = topology.render(operation.begin("resize", before, after, 0), stored.cluster)
            self.assertEqual(3, cluster["spec"]["topology"]["controlPlane"]["replicas"])
            self.assertEqual(variables(stored.cluster), variables(cluster))
