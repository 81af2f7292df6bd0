"""A quick share of tests/simulation. It takes over its process's clock, so it runs in another."""

import os
import re
import subprocess
import sys

import testtools


class SimulationTest(testtools.TestCase):
    def simulate(self, *arguments):
        """Return what it printed, and the totals in its last line."""
        result = subprocess.run(
            [sys.executable, "-m", "tests.simulation", *arguments],
            env=os.environ | {"PYTHONHASHSEED": "0"},
            capture_output=True,
            text=True,
        )
        output = result.stdout + result.stderr
        totals = re.findall(
            r"(\d+) ([a-z -]+)", result.stdout.splitlines()[-1] if result.stdout else ""
        )
        self.assertIn("violations", [name for _, name in totals], output)
        return output, {name: int(count) for count, name in totals}

    def test_seeded_races_lose_nothing(self):
        output, totals = self.simulate("--races=200")
        self.assertEqual(0, totals["violations"], output)
        self.assertLess(totals["schedules"], totals["accepted"])
        self.assertLess(0, totals["takeovers"])

    def test_a_kill_at_any_step_leaves_a_change_whole_or_absent(self):
        output, totals = self.simulate("--fault", "kill")
        self.assertEqual(0, totals["violations"], output)
        self.assertLess(200, totals["x kill"])

    def test_a_holder_that_stalls_after_any_step_writes_nothing_more(self):
        only = "--only=of (create|upgrade|rotate).*with a delete"
        output, totals = self.simulate("--fault", "stall", only)
        self.assertEqual(0, totals["violations"], output)
        self.assertLess(30, totals["takeovers"])

    def test_the_checks_notice_each_missing_safeguard(self):
        for arguments in (
            ["--without=lock", "--races=1000"],
            ["--without=fresh-read", "--races=1000"],
            ["--without=lease-check", "--fault=stall", "--only=of resize"],
        ):
            output, totals = self.simulate(*arguments)
            self.assertEqual(1, totals["violations"], output)
