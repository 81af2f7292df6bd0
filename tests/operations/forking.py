"""Uses the client, the lock and the cache as a conductor does, before and after a fork.

Usage: forking KUBECONFIG NAMESPACE [eventlet]. Requests for the name `slow` must hang.
"""

import sys

if "eventlet" in sys.argv:
    import eventlet

    eventlet.monkey_patch()

import os
import threading
import time

from magnum_capi_driver.conf import CONF
from magnum_capi_driver.kube import cache, client, lock
from magnum_capi_driver.kube.process import PerProcess
from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.operations.parallel import together


def main(kubeconfig, namespace):
    CONF.set_override("kubeconfig", kubeconfig, "capi_topology")
    CONF.set_override("request_timeout", 4, "capi_topology")
    source = cache.Source(kinds.SECRET, f"test={namespace}", metadata_only=True)
    names = PerProcess(
        lambda: cache.Cache([source], lambda _, obj: ("all", obj["metadata"]["name"]), set)
    )

    def create(name):
        metadata = {"namespace": namespace, "name": name, "labels": {"test": namespace}}
        with lock.hold(namespace, name, "test", 0):
            client.connect().create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})

    def see(name):
        while name not in names.get().get("all"):
            time.sleep(0.02)

    def slow():
        try:
            asked.set()
            client.connect().get(kinds.SECRET, namespace, "slow")
        except Unavailable:
            print("slow timed out", flush=True)

    def others():
        asked.wait()
        client.connect().get(kinds.SECRET, namespace, "a")
        print("others went on", flush=True)

    create("a")
    see("a")
    asked = threading.Event()
    together(slow, others)
    if not (child := os.fork()):
        if "eventlet" in sys.argv:
            eventlet.hubs.use_hub()  # as oslo.service does in a worker
        see("a")
        create("b")
        see("b")
        print("child saw b", flush=True)
        os._exit(0)
    os.waitpid(child, 0)
    see("b")
    print("parent saw b", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:3])
