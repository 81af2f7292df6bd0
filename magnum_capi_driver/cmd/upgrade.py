import argparse

from magnum_capi_driver import store
from magnum_capi_driver.cmd import base
from magnum_capi_driver.cmd.base import Table
from magnum_capi_driver.cmd.show import Show
from magnum_capi_driver.model import inventory
from magnum_capi_driver.operations import requests


class Upgrade(Show):
    """Upgrade a cluster in any status, such as UPDATE_FAILED, and then show it."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("cluster", metavar="CLUSTER", help="name or id")
        parser.add_argument("template", metavar="TEMPLATE", help="name or id")
        parser.add_argument("--nodegroup", metavar="GROUP", help="move only this group; name or id")
        parser.add_argument(
            "--max-batch-size", type=int, metavar="N", help="replace this many workers at a time"
        )
        parser.add_argument(
            "--wait", "--watch", dest="watch", action="store_true", help="follow it to its end"
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        row, template = base.find_cluster(parsed_args.cluster), store.template(parsed_args.template)
        base.check_visible(template, row)
        group = None
        if parsed_args.nodegroup is not None:
            groups = [
                inventory.Entry(each.uuid, each.name, None) for each in store.groups(row.uuid)
            ]
            group = inventory.pick("node group", parsed_args.nodegroup, groups).id
        written = requests.upgrade(
            base.admin_context(), row, template, parsed_args.max_batch_size, group
        )
        self.say("The upgrade is accepted" if written else "There is nothing to change")
        parsed_args.cluster = row.uuid
        return super().take_action(parsed_args)
