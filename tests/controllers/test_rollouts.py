"""What upstream's controllers do with each request, and that the driver and the stand-in agree."""

from magnum_capi_driver.model import health, names
from magnum_capi_driver.sandbox.controllers.objects import annotations, dig, name, namespace
from tests.controllers import history, twin
from tests.scenarios.base import Scenario

OLD, NEW = "ubuntu-2404-kube-v1.33.5", "ubuntu-2404-kube-v1.34.1"
# Fewer scenarios use this project, so there is less for the watches to pass over.
CLOUD = "other"


def steps(changes):
    return [(type_, twin.group_of(each), each["spec"]["version"]) for type_, each in changes]


def by_group(changes):
    return sorted(steps(changes), key=lambda step: step[1])


class RolloutTest(Scenario):
    def template(self, **options):
        return super().template("--floating-ip-disabled", cloud=CLOUD, **options)

    def create(self, template, **sizes):
        self.uuid = self.cluster(template, wait=False, cloud=CLOUD, **sizes)
        self.until(
            lambda: self.kube.clusters(self.uuid) or "FAILED" in self.row(self.uuid)["status"],
            "the Cluster",
        )
        self.history, self.checked_to = history.History(self, self.uuid), 0
        self.twin = self.useFixture(twin.Twin(self.kube.api))
        self.wait_for_status(self.uuid, "CREATE_COMPLETE")
        self.check_request(creating=True)

    def check_request(self, creating=False, in_one_order=False):
        """Check all that followed the latest request. Return the Machines added and deleted."""
        events = self.history.events()
        fresh = [event for event in events if event.revision > self.checked_to]
        self.checked_to = events[-1].revision
        clusters = [event for event in fresh if event.kind.name == "Cluster"]
        topology = clusters[-1].object["spec"]["topology"]
        commit = next(e.revision for e in clusters if e.object["spec"]["topology"] == topology)
        changes = [
            (event.type, event.object)
            for event in fresh
            if event.kind.name == "Machine" and event.type != "MODIFIED"
        ]
        self.assert_complete_only_at_the_end(events, commit)
        if not creating:
            for _, observed in history.observations(events, commit):
                verdict = health.assess(observed)
                self.assertEqual("HEALTHY", verdict.status, verdict.reasons)
        self.assert_stand_in_agrees(changes, steps if in_one_order else by_group)
        return [{name(each) for t, each in changes if t == type_} for type_ in ("ADDED", "DELETED")]

    def assert_complete_only_at_the_end(self, events, commit):
        end = history.settled_at(events)
        self.assertGreater(end, commit)
        for pause in (0, 1, 5, 25):
            for revision, observed in history.observations(events, commit, pause):
                self.assertFalse(revision < end and history.is_complete(observed), observed)
            self.assertTrue(history.is_complete(observed), observed)

    def assert_stand_in_agrees(self, changes, order):
        cluster = self.kube.cluster(self.uuid)
        self.assertEqual(order(changes), order(self.twin.follow(cluster)))
        real = twin.rendered(self.kube.api, namespace(cluster), name(cluster))
        copy = twin.rendered(self.twin.api, twin.NAMESPACE, name(cluster))
        self.assertEqual(sorted(real), sorted(copy))
        for role, spec in real.items():
            self.assertEqual(spec, copy[role], role)

    def machine_names(self):
        return {machine.name for machine in self.kube.machines(self.uuid)}

    def assert_each_is_replaced_once(self, template, **options):
        before = self.machine_names()
        self.upgrade(self.uuid, template)
        added, deleted = self.check_request(**options)
        self.assertEqual(before, deleted)
        self.assertEqual(self.machine_names(), added)
        self.assertEqual(len(before), len(added))

    def assert_writes_nothing(self, request, *arguments):
        def written():
            cluster = self.kube.cluster(self.uuid)
            record = annotations(cluster)[names.RECORD_ANNOTATION]
            return dig(cluster, "metadata.generation"), record, self.machine_names()

        before, announced = written(), len(self.notifications(self.uuid))
        request(self.uuid, *arguments)
        # A resize is cast, so only the conductor's word shows that it has been handled.
        self.until(lambda: len(self.notifications(self.uuid)) > announced, "the conductor")
        self.wait_for_status(self.uuid, "UPDATE_COMPLETE")
        self.assertEqual(before, written())

    def test_a_new_version_image_and_flavor_replace_each_machine_once(self):
        self.create(self.template(image=OLD, flavor="m1.medium"), masters=3, workers=2)
        template = self.template(image=NEW, flavor="m1.large")
        self.assert_each_is_replaced_once(template, in_one_order=True)
        machines = self.kube.machines(self.uuid)
        self.assertEqual(
            {("v1.34.1", NEW, "m1.large")}, {(m.version, m.image, m.flavor) for m in machines}
        )
        self.assert_writes_nothing(self.upgrade, template)

    def test_a_resize_replaces_none_and_a_new_image_replaces_all(self):
        self.create(self.template(image=OLD))
        self.resize(self.uuid, 2)
        self.assertEqual([1, 0], [len(each) for each in self.check_request()])
        self.assert_writes_nothing(self.resize, 2)
        self.resize(self.uuid, 1)
        self.assertEqual([0, 1], [len(each) for each in self.check_request()])
        # No version changes, so only the templates tell an old machine from a new one.
        self.assert_each_is_replaced_once(self.template(image=f"{OLD}-patched"))
