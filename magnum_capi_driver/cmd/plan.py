import argparse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial

from magnum_capi_driver import store
from magnum_capi_driver.cmd import base
from magnum_capi_driver.cmd.base import Report, Table
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.rows import ClusterRow, Template
from magnum_capi_driver.operations import requests
from magnum_capi_driver.operations.requests import Preview

COLUMNS = ("Action", "Subject", "Name", "Before", "After", "Note")
FLEET_COLUMNS = ("Cluster", "ID", "Version", "Result", "Machines", "Detail")
_AT_ONCE = 4
_UNITS = {"ram": "MiB", "gigabytes": "GiB"}


class Plan(Report):
    """Show what an upgrade would do, or why it would be refused. Changes nothing."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--all", action="store_true", help="give one line for every cluster")
        which.add_argument("cluster", nargs="?", metavar="CLUSTER", help="name or id")
        parser.add_argument("template", metavar="TEMPLATE", help="name or id")

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        template = store.template(parsed_args.template)
        if parsed_args.all:
            return FLEET_COLUMNS, list(self._fleet(template))
        preview = _preview(base.find_cluster(parsed_args.cluster), template)
        if preview.before == preview.after:
            self.say("The cluster already has this template, so nothing would change")
            return COLUMNS, []
        return COLUMNS, list(_steps(preview))

    def _fleet(self, template: Template) -> Iterator[tuple[object, ...]]:
        rows = [row for row in store.cluster_rows() if row.is_ours]
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            answers = zip(rows, pool.map(partial(_summary, template), rows), strict=True)
            for number, (row, (result, machines, detail)) in enumerate(answers, start=1):
                self.say(f"{number} of {len(rows)}: {row.name}: {result}")
                self.found_problem |= result in ("refused", "unknown")
                yield row.name, row.uuid, row.coe_version, result, machines, detail
        finally:
            pool.shutdown(cancel_futures=True)


def _preview(row: ClusterRow, template: Template) -> Preview:
    base.check_visible(template, row)
    return requests.preview_upgrade(base.admin_context(), row.uuid, template)


def _summary(template: Template, row: ClusterRow) -> tuple[str, int | None, str]:
    try:
        preview = _preview(row, template)
    except Refusal as refusal:
        return "refused", None, str(refusal)
    except Unavailable as error:
        return "unknown", None, str(error)
    if preview.before == preview.after:
        return "current", 0, ""
    kept = dict.fromkeys(each.name for each in preview.differences if each.kept_because)
    machines = sum(group.count for group in preview.replaced)
    return "upgrade", machines, f"Keeps {', '.join(kept)}" if kept else ""


def _steps(preview: Preview) -> Iterator[tuple[str | None, ...]]:
    for each in preview.differences:
        action = "keep" if each.kept_because else "change"
        yield action, each.subject, each.name, each.before, each.after, each.kept_because

    # Only a new version makes Cluster API take the groups in turn.
    in_turn = preview.before.version != preview.after.version
    for number, group in enumerate(preview.replaced, start=1):
        old = preview.before.group(group.uuid) or group
        step = f"step {number if in_turn else 1}"
        yield (
            "replace",
            group.name,
            f"{group.count} machine{'s' * (group.count != 1)}",
            f"{old.version} {old.flavor.ref}",
            f"{group.version} {group.flavor.ref}",
            f"{step}, {group.batch_size} at a time",
        )
    for name, amount in asdict(preview.needs).items():
        if amount:
            extra = f"+{amount} {_UNITS.get(name, '')}".strip()
            yield "quota", "project", name, None, extra, "the most that is needed at once"
