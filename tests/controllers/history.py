"""Every state that a cluster's objects pass through, and what the driver makes of each."""

from typing import NamedTuple

from magnum_capi_driver.model import addons, progress
from magnum_capi_driver.sandbox.controllers import conditions
from magnum_capi_driver.sandbox.controllers.objects import deleting, dig, name
from magnum_capi_driver.topology import observe

STAGES = {"Cluster": 0, "KubeadmControlPlane": 1, "MachineDeployment": 1}


class Event(NamedTuple):
    revision: int
    type: str
    kind: object
    object: dict


def revision(obj):
    """The kinds share one etcd, so their resource versions put all events in one order."""
    return int(obj["metadata"]["resourceVersion"])


class History:
    def __init__(self, scenario, uuid):
        self._recorders = {kind: scenario.record(uuid, kind.name) for kind in observe.KINDS}

    def events(self):
        found = [
            Event(revision(obj), type_, kind, obj)
            for kind, recorder in self._recorders.items()
            for type_, obj in [
                *(("ADDED", obj) for obj in recorder.states()[0]),
                *recorder.events(),
            ]
        ]
        return sorted(found, key=lambda event: event.revision)


def observations(events, since, pause=0):
    """Yield what a read that starts at each revision from `since` on finds, and when it ends.

    The driver reads the Cluster, then the pools, then the rest. `pause` events pass in between.
    """
    stages, states = ({}, {}, {}), []
    for event in events:
        parts = stages[STAGES.get(event.kind.name, 2)]
        key = event.kind, name(event.object)
        parts[key] = observe.reduce(event.kind, event.object)
        if event.type == "DELETED":
            del parts[key]
        if event.revision >= since:
            states.append((event.revision, [list(each.values()) for each in stages]))
    for start in range(len(states)):
        reads = [states[min(start + stage * pause, len(states) - 1)] for stage in range(3)]
        found = [part for stage, (_, state) in enumerate(reads) for part in state[stage]]
        yield reads[-1][0], observe.assemble(found)


def is_complete(observed):
    record = observed.cluster.record
    return progress.assess(record, observed, addons.obstacles(record, observed)).complete


def settled_at(events):
    """The revision after which no Machine came, went or became ready. Uses none of the driver."""
    last, working = 0, {}
    for event in events:
        if event.kind.name == "Machine":
            machine = event.object
            ready = dig(machine, "status.nodeRef") and conditions.is_true(machine, "Ready")
            state = event.type == "DELETED", deleting(machine), bool(ready)
            if working.get(name(machine)) != state:
                last, working[name(machine)] = event.revision, state
    return last
