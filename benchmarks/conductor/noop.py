"""The floor: a driver that does nothing, so that only Magnum's own work is left."""

from magnum.conductor import monitors
from magnum.drivers.common import driver


def _nothing(*arguments: object, **options: object) -> None:
    pass


class Monitor(monitors.MonitorBase):
    data: dict[str, object] = {}
    metrics_spec: dict[str, object] = {}
    pull_data = poll_health_status = _nothing


class Driver(driver.Driver):
    provides = [{"server_type": "vm", "os": "ubuntu", "coe": "kubernetes"}]
    create_cluster = update_cluster = upgrade_cluster = resize_cluster = delete_cluster = _nothing
    create_nodegroup = update_nodegroup = delete_nodegroup = _nothing
    create_federation = update_federation = delete_federation = _nothing

    def get_monitor(self, context: object, cluster: object) -> Monitor:
        return Monitor(context, cluster)
