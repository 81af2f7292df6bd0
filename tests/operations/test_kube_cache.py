import base64
import importlib.util
import subprocess
import sys
from dataclasses import replace

from magnum_capi_driver.kube import cache, client
from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.errors import Unavailable
from tests.operations import front
from tests.operations.kube_base import KubeTest

WATCH, LIST = "watch=true", "limit="


class CacheTest(KubeTest):
    """Caches the values of Secrets, under the owner that a label names."""

    def setUp(self):
        super().setUp()
        self.patch(cache, "FIRST_PAUSE", 0.01)
        self.patch(cache, "LONGEST_PAUSE", 0.05)
        self.path = f"/api/v1/namespaces/{self.namespace}/secrets"

    def start(self, *more):
        source = cache.Source(kinds.SECRET, f"test={self.namespace}")
        self.cache = cache.Cache([source, *more], self.reduce, "".join)
        self.addCleanup(self.cache.stop)

    def reduce(self, kind, obj):
        return obj["metadata"]["labels"]["owner"], base64.b64decode(obj["data"]["value"]).decode()

    def put(self, name, value, owner="x"):
        secret = self.secret(name, value, owner=owner, test=self.namespace)
        self.kube.api.request(
            "PATCH", f"{self.path}/{name}", secret, "application/apply-patch+yaml"
        )

    def remove(self, name):
        self.kube.api.request("DELETE", f"{self.path}/{name}")

    def answer(self, owner="x"):
        try:
            return self.cache.get(owner)
        except Unavailable:
            return None

    def await_answer(self, expected, owner="x"):
        self.until(lambda: self.answer(owner) == expected, f"the answer {expected}")

    def watching(self, **values):
        self.start()
        self.until(lambda: self.front.watches, "the watch")
        for name, value in values.items():
            self.put(name, value)
        self.await_answer("".join(values.values()))

    def test_the_first_answer_has_every_page(self):
        self.patch(client, "PAGE_SIZE", 2)
        for name in "abcde":
            self.put(name, name.upper())
        self.start()
        self.assertEqual("ABCDE", self.cache.get("x"))
        self.assertEqual(3, self.front.count(LIST))

    def test_a_list_starts_again_when_its_next_page_has_expired(self):
        self.patch(client, "PAGE_SIZE", 1)
        self.put("a", "A")
        self.put("b", "B")
        self.front.fail("continue=", 410, times=1)
        self.start()
        self.assertEqual("AB", self.until(self.answer, "an answer"))

    def test_changes_arrive_without_requests(self):
        self.watching(a="A", b="B", c="C")
        self.put("a", "Z")
        self.remove("b")
        self.put("c", "C", owner="y")
        self.await_answer("C", owner="y")
        self.assertEqual("Z", self.cache.get("x"))
        self.assertEqual(2, len(self.front.requests))

    def test_an_unchanged_owner_gets_the_same_object(self):
        self.watching(a="A", b="B")
        before = self.cache.get("x")
        self.kube.api.request(
            "PATCH", f"{self.path}/a", {"data": {"other": ""}}, "application/merge-patch+json"
        )
        self.put("c", "C", owner="y")
        self.await_answer("C", owner="y")
        self.assertIs(before, self.cache.get("x"))

    def test_a_dropped_watch_resumes_without_a_list(self):
        self.patch(cache, "FIRST_PAUSE", 0)
        self.watching(a="A")
        self.front.silence_watches()
        self.put("a", "B")
        self.front.drop_watches()
        self.await_answer("B")
        self.assertEqual((1, 2), (self.front.count(LIST), self.front.count(WATCH)))

    def test_a_watch_that_is_dropped_again_and_again_resumes_while_it_makes_progress(self):
        self.patch(cache, "FIRST_PAUSE", 600)
        self.watching(a="A")
        for value in "BCD":
            self.front.drop_watches()
            self.put("a", value)
            self.await_answer(value)
        self.assertEqual(1, self.front.count(LIST))

    def test_a_watch_that_a_burst_closes_before_its_first_event_resumes(self):
        self.patch(cache, "FIRST_PAUSE", 1)
        self.watching(a="A")
        self.front.fail(WATCH, front.EMPTY, times=2)
        self.front.drop_watches()
        self.until(lambda: self.front.count(WATCH) == 4, "the watch to resume")
        self.put("a", "B")
        self.await_answer("B")
        self.assertEqual(1, self.front.count(LIST))

    def test_watches_that_are_always_closed_at_once_give_no_answer(self):
        self.patch(cache, "FIRST_PAUSE", 0.5)
        self.watching(a="A")
        self.front.fail(WATCH, front.EMPTY)
        self.front.fail(LIST, front.HANG)
        self.front.drop_watches()
        self.await_answer(None)
        self.assertIn("at once", str(self.assertRaises(Unavailable, self.cache.get, "x")))

    def test_a_quiet_kind_stays_current_without_a_list(self):
        self.patch(cache, "WATCH_SECONDS", 1)
        self.patch(cache, "SILENCE_SECONDS", 5)
        self.watching(a="A")
        self.until(lambda: self.front.count(WATCH) > 6, "longer than a silence may last")
        self.assertEqual("A", self.answer())
        self.put("a", "B")
        self.await_answer("B")
        self.assertEqual(1, self.front.count(LIST))

    def test_expired_history_is_replaced_by_a_list(self):
        self.watching(a="A", b="B")
        self.front.silence_watches()
        self.remove("a")
        self.front.expire_watches()
        self.await_answer("B")
        self.assertEqual(2, self.front.count(LIST))

    def test_a_silent_connection_gives_no_answer_until_it_is_replaced(self):
        self.patch(cache, "SILENCE_SECONDS", 1)
        self.watching(a="A")
        rule = self.front.fail("", 503)
        self.front.silence_watches()
        self.put("a", "B")
        self.until(lambda: rule.hits, "the silence to be noticed")
        self.assertIsNone(self.answer())
        self.front.recover()
        self.assertEqual("B", self.until(self.answer, "an answer"))

    def test_no_old_answer_follows_an_outage(self):
        self.watching(a="A", b="B")
        self.front.fail("", front.DROP)
        self.front.drop_watches()
        self.await_answer(None)
        self.remove("a")
        self.front.recover()
        self.assertEqual("B", self.until(self.answer, "an answer"))

    def test_one_kind_that_cannot_be_read_spoils_the_answer_unless_it_is_optional(self):
        self.put("a", "A")
        unknown = replace(kinds.HELM_CHART_PROXY, api_version="addons.cluster.x-k8s.io/v9")
        self.start(cache.Source(unknown))
        self.assertIn("does not serve", str(self.assertRaises(Unavailable, self.cache.get, "x")))
        self.start(cache.Source(unknown, optional=True))
        self.assertEqual("A", self.cache.get("x"))

    def test_an_object_that_cannot_be_reduced_does_not_end_the_watch_for_good(self):
        self.watching(a="A")
        self.kube.api.request("POST", self.path, self.secret("b", test=self.namespace))
        self.await_answer(None)
        self.remove("b")
        self.await_answer("A")


class ProcessTest(KubeTest):
    def run_conductor(self, *arguments):
        self.front.fail("/slow", front.HANG)
        program = [sys.executable, "-m", "tests.operations.forking", self.front.kubeconfig]
        result = subprocess.run(
            [*program, self.namespace, *arguments], capture_output=True, text=True, timeout=300
        )
        expected = ["others went on", "slow timed out", "child saw b", "parent saw b"]
        self.assertEqual(expected, result.stdout.splitlines(), result.stderr)

    def test_native_threads_and_fork(self):
        self.run_conductor()

    def test_eventlet_and_fork(self):
        if not importlib.util.find_spec("eventlet"):
            self.skipTest("needs eventlet, which comes with Magnum 20 to 22")
        self.run_conductor("eventlet")
