"""An hour's polls on one conductor, to show that threads, descriptors and memory stay flat."""

import time

from benchmarks import bed, report, results
from benchmarks.drivers import Ours, Stage
from benchmarks.fleet import Fleet, Originals, expect, shapes_of, tenth
from benchmarks.session import Session
from magnum_capi_driver.sandbox.processes import SandboxError

STATUS_SECONDS, HEALTH_SECONDS, REPORT_SECONDS, HOUR = 10, 60, 600, 3600
# From the first report to the last. Pools of threads and connections fill up slowly.
ALLOWED_GROWTH = {"threads": 4, "descriptors": 8, "resident_mib": 20}


def run(name: str, real_time: bool) -> str:
    """Keep a tenth of the fleet in mid-upgrade, and change a tenth of those before each round."""
    driver, method = Ours(), results.method()
    readings = {}
    with bed.running() as servers:
        originals = Originals(servers, driver, dict.fromkeys(shapes_of(name)))
        with Fleet(originals, name) as fleet, Session(servers, driver) as session:
            upgrading = tenth(fleet.members)
            fleet.move(upgrading, Stage.ROLLING)
            start = time.monotonic()
            for now in range(STATUS_SECONDS, HOUR + 1, STATUS_SECONDS):
                if real_time:
                    time.sleep(max(start + now - time.monotonic(), 0))
                fleet.stir(tenth(upgrading, now // STATUS_SECONDS))
                session.call("round", "status")
                if now % HEALTH_SECONDS == 0:
                    session.call("round", "health")
                if now % REPORT_SECONDS == 0:
                    readings[now] = session.call("gauges")
            expect(servers, fleet.uuids(upgrading), "status", "UPDATE_IN_PROGRESS")
            expect(
                servers, fleet.uuids(fleet.members[len(upgrading) :]), "health_status", "HEALTHY"
            )
    rows = [
        [str(now // 60), *(f"{reading[gauge]:.0f}" for gauge in ALLOWED_GROWTH)]
        for now, reading in readings.items()
    ]
    table = report.table(["Minutes of polls", "Threads", "Descriptors", "Resident MiB"], rows)
    for gauge, allowed in ALLOWED_GROWTH.items():
        if readings[HOUR][gauge] - readings[REPORT_SECONDS][gauge] > allowed:
            raise SandboxError(f"{gauge} grew by more than {allowed}\n{table}")
    return f"{method}\n\n{table}"
