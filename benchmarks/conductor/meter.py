"""What this process has used so far."""

import logging
import re
import resource
import time
from pathlib import Path

import psutil
import sqlalchemy


class Meter(logging.Handler):
    """Also keeps the warnings of Magnum's tasks, which log a driver's errors and carry on."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.problems: list[str] = []
        self._statements = {"sql": 0, "sql_writes": 0}
        for name in ("magnum.service.periodic", "magnum_capi_driver"):
            logging.getLogger(name).addHandler(self)
        sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", self._count)

    def emit(self, record: logging.LogRecord) -> None:
        self.problems.append(record.getMessage())

    def counters(self) -> dict[str, float]:
        """CPU is that of every thread, and of children such as helm."""
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = time.process_time() + children.ru_utime + children.ru_stime
        return {"cpu_s": cpu, **self._statements}

    def gauges(self) -> dict[str, float]:
        process = psutil.Process()
        # ru_maxrss would begin at the peak of the process that started this one.
        peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]
        return {
            "rss_mib": int(peak) / 2**10,
            "resident_mib": process.memory_info().rss / 2**20,
            "threads": process.num_threads(),
            "descriptors": process.num_fds(),
        }

    def wait_until_idle(self) -> None:
        """Return once the driver's own threads have worked off what they were sent."""
        while True:
            before = time.process_time()
            time.sleep(0.1)
            if time.process_time() - before < 0.001:
                return

    def _count(self, _connection: object, _cursor: object, statement: str, *_: object) -> None:
        writes = statement.startswith(("INSERT", "UPDATE", "DELETE"))
        # oslo.db tests each connection with SELECT 1.
        reads = statement.startswith("SELECT") and statement != "SELECT 1"
        with self.lock:
            self._statements["sql"] += reads or writes
            self._statements["sql_writes"] += writes
