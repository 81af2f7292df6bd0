"""What the commands share: finding things by name, tables and exit codes."""

import argparse
from collections.abc import Iterable, Sequence
from typing import Any

from cliff import lister
from magnum.common import context

from magnum_capi_driver import store
from magnum_capi_driver.model import inventory
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.rows import ClusterRow, Template

Table = tuple[Sequence[str], Iterable[Sequence[Any]]]

# 2 is argparse's, for a wrong command line.
PROBLEM = 1
UNAVAILABLE = 3


class Report(lister.Lister):
    """A table, and an exit code that says whether it shows a problem."""

    found_problem = False

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.set_defaults(fit_width=self.app.stdout.isatty())
        self.add_arguments(parser)
        return parser

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        pass

    def run(self, parsed_args: argparse.Namespace) -> int:
        try:
            super().run(parsed_args)
        except (Refusal, Unavailable) as error:
            print(printable(str(error)), file=self.app.stderr)
            return PROBLEM if isinstance(error, Refusal) else UNAVAILABLE
        return PROBLEM if self.found_problem else 0

    def say(self, text: str) -> None:
        """Tell of progress, apart from the output that a script reads."""
        if self.app.options.verbose_level:
            print(printable(text), file=self.app.stderr, flush=True)

    def produce_output(self, parsed_args: argparse.Namespace, columns: Any, data: Any) -> int:
        if parsed_args.formatter in ("table", "value"):
            data = [["" if cell is None else printable(str(cell)) for cell in row] for row in data]
        return super().produce_output(parsed_args, columns, data)


def printable(text: str) -> str:
    """Tenants choose names and labels, and must not get to steer the operator's terminal."""
    return "".join(
        char if char.isprintable() or char == "\n" else repr(char)[1:-1] for char in text
    )


def admin_context() -> Any:
    return context.make_admin_context(all_tenants=True)


def find_cluster(ref: str) -> ClusterRow:
    """Find a cluster of any project by its id, its name or the name of its Cluster object."""
    rows = store.cluster_rows()
    entries = [
        inventory.Entry(row.uuid, name, row)
        for row in rows
        for name in (row.name, row.stack_id)
        if name
    ] + [inventory.Entry(row.uuid, row.uuid, row) for row in rows]
    found = [entry.value for entry in inventory.matches(ref, entries)]
    if not found:
        raise Refusal("There is no such cluster: check its name", f"Got {ref!r}.")
    if len(found) > 1:
        choices = ", ".join(f"{row.uuid} (project {row.project_id})" for row in found)
        raise Refusal("Several clusters have this name: use an id", f"They are {choices}.")
    return found[0]


def check_visible(template: Template, row: ClusterRow) -> None:
    """Magnum's API fails on a cluster whose template its owner cannot read."""
    usable = template.shared or template.project_id == row.project_id
    if not usable and template.uuid != row.cluster_template_id:
        raise Refusal(
            "The cluster's project cannot see the template: make it public and not hidden, "
            "or use one of that project"
        )
