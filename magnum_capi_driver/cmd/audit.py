import argparse

from magnum_capi_driver.cmd.base import Report, Table, find_cluster
from magnum_capi_driver.model.audit import Remedy
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.operations import audit, locked

COLUMNS = ("Cluster", "ID", "Subject", "Field", "Row", "Record", "Live", "Remedy")


class Audit(Report):
    """Compare Magnum's rows, the records and the live objects, and list orphans."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "clusters", nargs="*", metavar="CLUSTER", help="name or id (default: all clusters)"
        )
        parser.add_argument(
            "--repair", action="store_true", help="make the rows say what the records say"
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        chosen = [find_cluster(ref) for ref in parsed_args.clusters]
        for row in chosen:
            locked.locate(row)  # refuses another driver's
        only = {row.uuid for row in chosen}
        self.say("Reading the rows and the management cluster")
        found = left = audit.audit(only)
        if parsed_args.repair and self._repair(found):
            left = audit.audit(only)
        remaining = set(left)
        repaired = [entry for entry in found if entry not in remaining]
        self.found_problem = bool(left)
        self.say(f"Differences: {len(left)}" + f", and {len(repaired)} repaired" * bool(repaired))
        return COLUMNS, [
            *(_row(entry, "repaired") for entry in repaired),
            *(_row(entry, entry.finding.remedy.value) for entry in left),
        ]

    def _repair(self, entries: list[audit.Entry]) -> bool:
        uuids = {
            each.uuid for each in entries if each.uuid and each.finding.remedy is Remedy.REPAIR
        }
        for number, uuid in enumerate(sorted(uuids), start=1):
            self.say(f"Repairing {uuid} ({number} of {len(uuids)})")
            try:
                audit.repair(uuid)
            except (Refusal, Unavailable) as error:
                self.say(f"Skipped: {error}")
        return bool(uuids)


def _row(entry: audit.Entry, remedy: str) -> tuple[str | None, ...]:
    found = entry.finding
    values = (found.row, found.record, found.live)
    return (entry.name, entry.uuid, found.subject, found.field, *values, remedy)
