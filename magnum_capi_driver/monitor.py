"""Magnum's health poll, which is also the only poll of a cluster at rest."""

from typing import Any

from magnum.conductor.monitors import MonitorBase

from magnum_capi_driver.operations import failed_poll, rounds, sync
from magnum_capi_driver.store import convert


class Monitor(MonitorBase):
    def __init__(self, context: Any, cluster: Any) -> None:
        super().__init__(context, cluster)
        self.data: dict[str, Any] = {}

    @property
    def metrics_spec(self) -> dict[str, Any]:
        return {}

    def pull_data(self) -> None:
        """There are no metrics to pull."""

    def poll_health_status(self) -> None:
        failed_poll.start()
        cluster, row = self.cluster, convert.cluster_row(self.cluster)
        if row.is_foreign:
            return
        sync.poll(row, rounds.of(self.context), announces=False)
        health = sync.health(row)
        # Magnum saves the row whenever `data` has a status.
        if (health.status, health.reasons) != (cluster.health_status, cluster.health_status_reason):
            self.data = {"health_status": health.status, "health_status_reason": health.reasons}
