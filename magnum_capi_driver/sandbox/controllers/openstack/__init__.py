"""Cluster API's OpenStack provider."""

from collections.abc import Callable

from magnum_capi_driver.sandbox.controllers.openstack.cloud import Logins
from magnum_capi_driver.sandbox.controllers.openstack.cluster import Clusters
from magnum_capi_driver.sandbox.controllers.openstack.machine import Machines
from magnum_capi_driver.sandbox.controllers.openstack.outages import Outages
from magnum_capi_driver.sandbox.controllers.openstack.server import Servers
from magnum_capi_driver.sandbox.controllers.scope import Controller
from magnum_capi_driver.sandbox.controllers.store import Lane


def controllers(wake: Callable[[Lane], None]) -> list[Controller]:
    logins = Logins()
    return [
        ("OpenStackCluster", Clusters(logins).reconcile),
        ("OpenStackMachine", Machines(logins).reconcile),
        ("OpenStackServer", Servers(logins, Outages(wake)).reconcile),
    ]
