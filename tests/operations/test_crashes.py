"""A conductor dies before each write of an operation. tests/simulation covers the reads too."""

import itertools

from tests.operations import services
from tests.operations.interference import InterferenceTest

WORKERS = "default-worker"


class CrashTest(InterferenceTest):
    def kill_at_each_write(self, uuid, request):
        """`request(state)` returns a Message, and the state that it asks for."""
        outcomes = []
        for number in itertools.count():
            before = self.state(uuid)
            message, wanted = request(before)
            step = self.killed(message, number)
            self.pass_time(uuid)
            self.catch_up(uuid)
            self.poll(uuid)
            self.poll_until(uuid, lambda: self.row(uuid).status.endswith("_COMPLETE"), step)
            after = self.state(uuid)
            self.assertIn(after, (before, wanted), f"killed before {step}")
            outcomes.append(after == wanted)
            if step is None:
                break
        # The change is absent up to one write, and whole from there on.
        self.assertEqual(sorted(outcomes), outcomes)
        self.assertEqual([False, True, True], [outcomes[0], *outcomes[-2:]])

    def test_an_upgrade_is_whole_or_absent(self):
        templates = self.template(), self.template(flavor_id="m1.large")
        uuid = self.cluster(templates[0])

        def request(state):
            other = templates[state[0] == templates[0]]
            return self.user.later.upgrade(uuid, other), (other, state[1])

        self.kill_at_each_write(uuid, request)

    def test_a_resize_is_whole_or_absent(self):
        uuid = self.cluster()

        def request(state):
            size = 3 - state[1][WORKERS]
            return self.user.later.resize(uuid, size), (state[0], {WORKERS: size})

        self.kill_at_each_write(uuid, request)

    def test_a_new_group_is_whole_or_absent(self):
        uuid = self.cluster()

        def request(state):
            name = self.unique("group")
            message = self.user.later.create_group(uuid, name, node_count=0)
            return message, (state[0], state[1] | {name: 0})

        self.kill_at_each_write(uuid, request)

    def test_a_create_that_dies_before_its_commit_is_undone(self):
        create = self.later_create()
        uuid = create.answer["uuid"]
        self.assertTrue(self.killed(create, pattern="kube POST Cluster"))
        name = self.key(uuid)[1]
        self.assertLessEqual({"Secret", "credentials"}, self.remains(uuid, name))
        self.pass_time(uuid)
        self.assertIn("repeat it", self.settle(uuid, "CREATE_FAILED").status_reason)
        self.assertEqual(set(), self.remains(uuid, name))

    def test_a_delete_goes_on_although_every_poll_dies(self):
        uuid = self.cluster()
        name, deaths = self.key(uuid)[1], []
        self.assertTrue(self.killed(self.user.later.delete(uuid), pattern="kube DELETE Cluster"))

        def gone():
            """Each poll gets one write further than the last."""
            self.pass_time(uuid)
            services.health_poll(uuid)()
            deaths.append(self.killed(services.status_poll(uuid), 1 + len(deaths) // 2))
            return not self.row(uuid)

        self.until(gone, "the delete")
        self.assertEqual(set(), self.remains(uuid, name))
