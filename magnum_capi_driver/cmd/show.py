import argparse
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from magnum_capi_driver import store
from magnum_capi_driver.cmd.base import Report, Table, find_cluster
from magnum_capi_driver.model import addons, progress
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.model.observed import Machine, Observed
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.model.rows import Rows
from magnum_capi_driver.operations import locked, observe

COLUMNS = ("Name", "Kind", "Version", "State", "Detail")
_INTERVAL = 3


class Node(NamedTuple):
    name: str
    kind: str
    version: str | None
    state: str
    detail: str = ""
    children: tuple["Node", ...] = ()


class Show(Report):
    """Show a cluster's control plane, node groups, machines and add-ons."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("cluster", metavar="CLUSTER", help="name or id")
        parser.add_argument(
            "--watch", action="store_true", help="show each change until the operation has ended"
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        rows = locked.existing_rows(find_cluster(parsed_args.cluster).uuid)
        tree = _read(rows)
        if parsed_args.watch:
            tree = self.follow(parsed_args, rows.cluster.uuid, tree)
        return _table(parsed_args, tree)

    def follow(self, parsed_args: argparse.Namespace, uuid: str, tree: Node) -> Node:
        """Print each state but the last, and return that."""
        shown = None
        while tree.state.endswith("_IN_PROGRESS"):
            if tree != shown:
                self.say(time.strftime("%H:%M:%S"))
                self.produce_output(parsed_args, *_table(parsed_args, tree))
                self.app.stdout.flush()
                shown = tree
            time.sleep(_INTERVAL)
            try:
                rows = store.read(uuid)
                tree = _read(rows) if rows else Node(tree.name, tree.kind, None, "DELETE_COMPLETE")
            except Unavailable as error:
                self.say(f"{error}; trying again")
        self.found_problem = tree.state.endswith("_FAILED")
        return tree


def _table(parsed_args: argparse.Namespace, tree: Node) -> Table:
    return COLUMNS, list(_lines(tree, drawn=parsed_args.formatter == "table"))


def _lines(node: Node, drawn: bool, stem: str = "", fork: str = "") -> Iterator[tuple[object, ...]]:
    yield (fork * drawn + node.name, node.kind, node.version, node.state, node.detail)
    for child in node.children:
        below, beside = ("  ", "└─") if child is node.children[-1] else ("│ ", "├─")
        yield from _lines(child, drawn, stem + below, stem + beside)


def _read(rows: Rows) -> Node:
    row = rows.cluster
    observed = observe.fresh(*locked.locate(row))
    record = observed.cluster.record if observed.cluster else None
    if record and not rows.deleting:
        children = (*_groups(record, observed), _addons(record, observed))
    else:
        children = _machines(observed.machines, observed)
    name, reason = row.name or row.uuid, row.status_reason or ""
    return Node(name, "cluster", row.coe_version, row.status, reason, children)


def _groups(record: Record, observed: Observed) -> Iterator[Node]:
    assessed = progress.assess(record, observed, addons.obstacles(record, observed)).groups
    for group in (record.control_plane, *record.workers):
        machines = observed.machines_of(group.topology_name)
        ready = sum(machine.ready and not machine.deleting for machine in machines)
        yield Node(
            group.name,
            "control plane" if group.is_control_plane else "node group",
            group.version,
            f"{ready}/{group.count} ready",
            assessed[group.uuid].reason,
            _machines(machines, observed),
        )
    for leaving in record.operation.leaving if record.operation else ():
        left = _machines(observed.machines_of(leaving.topology_name), observed)
        yield Node(
            leaving.name, "node group", None, "deleting", assessed[leaving.uuid].reason, left
        )


def _machines(machines: Iterable[Machine], observed: Observed) -> tuple[Node, ...]:
    return tuple(
        Node(
            machine.name,
            "machine",
            machine.kubelet_version or machine.version,
            _state(machine),
            observed.obstacle(machine) or ", ".join(machine.addresses),
        )
        for machine in sorted(machines, key=lambda machine: (machine.created_at, machine.name))
    )


def _state(machine: Machine) -> str:
    if machine.deleting:
        return "deleting"
    if not machine.ready:
        return "not ready" if machine.failed else "starting"
    return "outdated" if machine.outdated else "ready"


def _addons(record: Record, observed: Observed) -> Node:
    releases = []
    for release in record.addons.releases:
        wait = addons.release_wait(record, observed, release.name)
        state = "ready" if wait is None else "not ready"
        releases.append(Node(release.name, "add-on", release.version, state, wait or ""))
    ready = sum(node.state == "ready" for node in releases)
    obstacle = next(iter(addons.obstacles(record, observed)), "")
    state = f"{ready}/{len(releases)} ready"
    return Node("add-ons", "add-ons", None, state, obstacle, tuple(releases))
