import argparse

from magnum_capi_driver.cmd.base import Report, Table
from magnum_capi_driver.operations import check


class Check(Report):
    """Check each prerequisite of the driver, and name the remedy for any that is not met."""

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        rows = []
        for name, outcome in check.run():
            self.say(f"{name}: {outcome.result.value}")
            self.found_problem |= outcome.result is check.Result.FAILURE
            rows.append((name, outcome.result.value, outcome.detail, outcome.remedy))
        return ("Check", "Result", "Detail", "Remedy"), rows
