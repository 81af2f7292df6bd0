"""One holder at a time for each cluster, across conductors and hosts: a Kubernetes Lease.

No conductor's clock is compared with another's. A holder times its own lease on its monotonic
clock. Others compare the time that the API server stamped on the last renewal with the Date of
the API server's answer. Taking over deletes the Lease and creates another, so a uid names one hold.
"""

import contextlib
import email.utils
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone

from oslo_log import log
from oslo_utils import timeutils

from magnum_capi_driver.conf import CONF
from magnum_capi_driver.kube import client, errors
from magnum_capi_driver.kube.connection import Request
from magnum_capi_driver.model import fence, kinds
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.model.kinds import Json

LOG = log.getLogger(__name__)

PURPOSE_ANNOTATION = "magnum.openstack.org/purpose"
# The rest of the lease is the time that a write has to land after the last check.
_USABLE_SHARE = 0.75
_RENEWALS_PER_LEASE = 5
# A holder that hangs must not keep its cluster locked for ever.
MAX_HOLD_SECONDS = 600


class Busy(Unavailable):
    """Another operation held the lock for as long as we could wait."""


class LockLost(Unavailable):
    """Another holder may have taken over, so nothing more may be written."""


class Lock:
    def __init__(self, namespace: str, name: str, purpose: str) -> None:
        self.namespace, self.name, self.purpose = namespace, name, purpose
        self._holder = f"{socket.gethostname()}/{os.getpid()}/{uuid.uuid4().hex[:12]}"
        self._duration: int = CONF.capi_topology.lease_duration
        self._client = client.connect()
        self._uid = ""
        self._deadline = 0.0
        self._released = threading.Event()

    def check(self) -> None:
        """The clients call this before each write, through `model.fence`."""
        if self._released.is_set() or time.monotonic() >= self._deadline:
            raise LockLost("The conductor stalled and lost the cluster's lock: try again")

    def acquire(self, wait: float) -> None:
        give_up = time.monotonic() + wait
        pause = 0.02
        while rival := self._take():
            left = give_up - time.monotonic()
            if left <= 0:
                raise Busy(f"The cluster is busy with another operation ({rival}): try again")
            time.sleep(min(left, random.uniform(pause / 2, pause)))
            pause = min(2 * pause, 0.5)

    def keep(self) -> None:
        """Renew the lease until it is released or lost."""
        pid, end = os.getpid(), time.monotonic() + MAX_HOLD_SECONDS
        while not self._released.wait(self._duration / _RENEWALS_PER_LEASE):
            # A green thread can outlive a fork.
            if os.getpid() != pid or time.monotonic() >= min(end, self._deadline):
                return
            self.renew()

    def renew(self) -> None:
        sent = time.monotonic()
        patch = {"metadata": {"uid": self._uid}, "spec": {"renewTime": _now()}}
        try:
            renewed = self._client.patch(kinds.LEASE, self.namespace, self.name, patch)
        except (errors.Conflict, errors.Rejected):
            renewed = None
        except Unavailable as error:
            LOG.warning("Cannot renew the lock of %s: %s", self.name, error)
            return
        self._deadline = sent + self._duration * _USABLE_SHARE if renewed else 0

    def release(self) -> None:
        self._released.set()
        try:
            self._delete({"uid": self._uid})
        except Unavailable as error:
            LOG.warning("Cannot release the lock of %s, which will expire: %s", self.name, error)

    def _take(self) -> str | None:
        """Return the purpose of the holder that is in the way, if there is one."""
        sent = time.monotonic()
        for _ in range(3):
            try:
                lease = self._client.create(self._lease())
            except errors.NoNamespace:
                self._create_namespace()
                continue
            except errors.AlreadyExists:
                try:
                    answer = client.send(Request("GET", kinds.LEASE, self.namespace, self.name))
                except errors.Absent:
                    continue
                lease = client.decode(answer)
                # It is ours if the answer to an earlier attempt was lost.
                if lease["spec"].get("holderIdentity") != self._holder:
                    if not _expired(lease, answer.date):
                        return _purpose(lease)
                    LOG.warning("Taking over %s from %s", self.name, lease["spec"])
                    self._delete(
                        {key: lease["metadata"][key] for key in ("uid", "resourceVersion")}
                    )
                    continue
            self._uid = lease["metadata"]["uid"]
            self._deadline = sent + self._duration * _USABLE_SHARE
            return None
        return "unknown"

    def _delete(self, preconditions: Json) -> None:
        with contextlib.suppress(errors.Conflict):
            self._client.delete(kinds.LEASE, self.namespace, self.name, preconditions)

    def _create_namespace(self) -> None:
        with contextlib.suppress(errors.AlreadyExists):
            self._client.create(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}
            )

    def _lease(self) -> Json:
        return {
            "apiVersion": kinds.LEASE.api_version,
            "kind": kinds.LEASE.name,
            "metadata": {
                "namespace": self.namespace,
                "name": self.name,
                "annotations": {PURPOSE_ANNOTATION: self.purpose},
            },
            "spec": {
                "holderIdentity": self._holder,
                "leaseDurationSeconds": self._duration,
                "renewTime": _now(),
            },
        }


@contextlib.contextmanager
def hold(namespace: str, name: str, purpose: str, wait: float) -> Iterator[Lock]:
    """Hold the cluster's lock, waiting at most `wait` seconds. Creates the namespace if need be."""
    lock = Lock(namespace, name, purpose)
    lock.acquire(wait)
    try:
        threading.Thread(target=lock.keep, name=f"lock-{name}", daemon=True).start()
        with fence.guarded_by(lock.check):
            yield lock
    finally:
        lock.release()


def _expired(lease: Json, date: str) -> bool:
    metadata = lease["metadata"]
    stamps = [entry["time"] for entry in metadata.get("managedFields", []) if "time" in entry]
    renewed = timeutils.parse_isotime(max([metadata["creationTimestamp"], *stamps]))
    now = email.utils.parsedate_to_datetime(date) if date else datetime.now(timezone.utc)
    # Both times are cut to whole seconds, so "equal" can still be too early.
    return bool((now - renewed).total_seconds() > lease["spec"].get("leaseDurationSeconds", 0))


def _purpose(lease: Json) -> str:
    return str(lease["metadata"].get("annotations", {}).get(PURPOSE_ANNOTATION) or "unknown")


def _now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
