import threading
import time
from datetime import datetime, timedelta

from magnum_capi_driver.kube import lock
from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.operations.parallel import together
from tests.operations import front
from tests.operations.kube_base import KubeTest


class LockTest(KubeTest):
    def hold(self, purpose="resize", wait=0, name="a"):
        return lock.hold(self.namespace, name, purpose, wait)

    def try_once(self):
        try:
            with self.hold("poll"):
                return True
        except lock.Busy:
            return False

    def abandoned(self):
        """Return a lock that nobody renews, like that of a conductor that died or stalled."""
        held = lock.Lock(self.namespace, "a", "upgrade")
        held.acquire(0)
        return held

    def leases(self):
        return self.client.list(kinds.LEASE, self.namespace)

    def shift_wall_clock(self, hours):
        class Shifted(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + timedelta(hours=hours)

        self.patch(lock, "datetime", Shifted)

    def test_a_free_lock_costs_two_requests_and_leaves_nothing(self):
        self.config(lease_duration=600)
        with self.hold() as held:
            held.check()
        self.assertEqual(["POST", "DELETE"], [line.split()[0] for line in self.front.requests])
        self.assertEqual([], self.leases())
        self.assertRaises(lock.LockLost, held.check)

    def test_a_missing_namespace_is_created(self):
        self.namespace = self.unique("test")
        with self.hold():
            self.assertEqual(1, len(self.leases()))

    def test_a_held_lock_names_its_purpose_and_blocks_no_other_cluster(self):
        with self.hold("upgrade"), self.hold(name="b"):
            error = self.assertRaises(lock.Busy, self.hold(wait=0.1).__enter__)
        self.assertIn("upgrade", str(error))

    def test_holders_never_overlap(self):
        inside, most = [], []

        def work():
            for _ in range(4):
                with self.hold(wait=120):
                    inside.append(threading.get_ident())
                    time.sleep(0.005)
                    most.append(len(inside))
                    inside.pop()

        together(*[work] * 6)
        self.assertEqual([1] * 24, most)

    def test_a_lock_outlasts_its_lease_while_it_is_renewed(self):
        self.config(lease_duration=4)
        with self.hold() as held:
            self.until(lambda: self.front.count("PATCH") > 7, "renewals")
            held.check()
            self.assertFalse(self.try_once())

    def test_a_clock_that_runs_ahead_takes_over_no_live_lease(self):
        self.config(lease_duration=600)
        self.shift_wall_clock(-5)
        self.abandoned()
        self.shift_wall_clock(+5)
        self.assertFalse(self.try_once())

    def test_a_poll_takes_over_from_a_dead_holder_whose_clock_ran_ahead(self):
        self.config(lease_duration=1)
        self.shift_wall_clock(+5)
        dead = self.abandoned()
        self.shift_wall_clock(-5)
        self.until(self.try_once, "the lease to expire")
        self.assertRaises(lock.LockLost, dead.check)

    def test_a_stalled_holder_cannot_renew_or_release_its_successors_lease(self):
        self.config(lease_duration=1)
        stalled = self.abandoned()
        self.config(lease_duration=600)
        with self.hold(wait=120):
            before = self.leases()
            stalled.renew()
            self.assertRaises(lock.LockLost, stalled.check)
            stalled.release()
            self.assertEqual(before, self.leases())

    def test_a_holder_that_cannot_renew_writes_nothing_more_from_any_thread(self):
        self.config(lease_duration=1)
        self.front.fail("PATCH .*/leases/", 503)

        def write():
            self.client.apply(self.secret("a"))

        with self.hold():
            time.sleep(1)
            self.assertRaises(lock.LockLost, write)
            self.assertRaises(lock.LockLost, together, lambda: None, write)
        self.assertEqual(0, self.front.count("secrets"))

    def test_a_holder_that_hangs_stops_renewing(self):
        self.config(lease_duration=1)
        self.patch(lock, "MAX_HOLD_SECONDS", 0.5)
        with self.hold():
            taken = []
            rival = threading.Thread(target=lambda: taken.append(self.until(self.try_once, "it")))
            rival.start()
            rival.join()
        self.assertEqual([True], taken)

    def test_a_lease_whose_creation_was_not_answered_is_recognised(self):
        self.front.fail("POST", front.LOSE, times=1)
        with self.hold() as held:
            held.check()
        self.assertEqual([], self.leases())

    def test_an_outage_is_not_taken_for_a_busy_lock_and_does_not_spoil_a_release(self):
        with self.hold():
            self.front.fail("", 503)
        error = self.assertRaises(Unavailable, self.hold().__enter__)
        self.assertNotIsInstance(error, lock.Busy)
