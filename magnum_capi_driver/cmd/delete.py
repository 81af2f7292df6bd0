import argparse

from magnum_capi_driver.cmd.base import Report, Table, find_cluster, printable
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.rows import ClusterRow
from magnum_capi_driver.operations import delete, locked, observe


class Delete(Report):
    """Remove a cluster that will not delete, and list what that leaves in the cloud."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("cluster", metavar="CLUSTER", help="name or id")
        parser.add_argument(
            "--force",
            action="store_true",
            required=True,
            help="required; the ordinary way is `openstack coe cluster delete`",
        )
        parser.add_argument("--yes", "-y", action="store_true", help="do not ask for confirmation")

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        row = find_cluster(parsed_args.cluster)
        if not parsed_args.yes:
            self._confirm(row)
        left = delete.force(row.uuid)
        self.say(f"Cluster {row.uuid} is gone. Resources left in the cloud: {len(left)}")
        return ("Left in the cloud",), [(description,) for description in left]

    def _confirm(self, row: ClusterRow) -> None:
        machines = observe.fresh(*locked.locate(row)).machines
        question = (
            f"Cluster {row.name} ({row.uuid}) of project {row.project_id} is {row.status}, "
            f"and has {len(machines)} machines.\n"
            "This removes its rows, objects and certificates for good, and does not wait for its "
            "servers and network to go.\nGo on? [y/N] "
        )
        print(printable(question), end="", file=self.app.stderr, flush=True)
        if self.app.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refusal("Nothing was deleted: answer yes, or pass --yes")
