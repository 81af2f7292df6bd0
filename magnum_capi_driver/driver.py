"""Magnum's driver interface.

magnum-api builds every driver too, and needs only the checks on sizes. So the rest is imported
when the conductor first calls for it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from magnum.common import exception
from magnum.drivers.common import driver

from magnum_capi_driver.model import names, sizes
from magnum_capi_driver.model.errors import Refusal, Unavailable

if TYPE_CHECKING:
    from magnum_capi_driver.monitor import Monitor

DISTROS = ("ubuntu", "ubuntu-focal", "debian", "flatcar", "rockylinux")
# Magnum uses a message as a format, and once more when it rebuilds the error from `args` after RPC.
_VERBATIM = "%(text)s"


class Driver(driver.Driver):
    needs_trust = False

    @property
    def provides(self) -> list[dict[str, str]]:
        # Templates that name no driver go to the last one that offers their distribution.
        # Installing us must not take such clusters from a driver that was loaded before.
        taken = {
            key
            for key, winner in (driver.Driver.definitions or {}).items()
            if winner["entry_point_name"] != names.ENTRY_POINT
        }
        return [
            {"server_type": "vm", "os": distro, "coe": "kubernetes"}
            for distro in DISTROS
            if ("vm", distro, "kubernetes") not in taken
        ]

    def validate_master_size(self, node_count: int) -> None:
        with _refusals():
            sizes.check_control_plane(node_count)

    def validate_master_resize(self, node_count: int) -> None:
        self.validate_master_size(node_count)

    def create_cluster(
        self, context: Any, cluster: Any, cluster_create_timeout: int | None
    ) -> None:
        with _conductor() as handlers:
            handlers.create_cluster(context, cluster, cluster_create_timeout)

    def update_cluster(
        self, context: Any, cluster: Any, scale_manager: Any = None, rollback: bool = False
    ) -> None:
        with _conductor() as handlers:
            handlers.update_cluster(context, cluster)

    def resize_cluster(
        self,
        context: Any,
        cluster: Any,
        resize_manager: Any,
        node_count: int,
        nodes_to_remove: list[str] | None,
        nodegroup: Any = None,
    ) -> None:
        with _conductor() as handlers:
            handlers.resize_cluster(context, cluster, node_count, nodes_to_remove, nodegroup)

    def upgrade_cluster(
        self,
        context: Any,
        cluster: Any,
        cluster_template: Any,
        max_batch_size: int | None,
        nodegroup: Any,
        scale_manager: Any = None,
        rollback: bool = False,
    ) -> None:
        with _conductor() as handlers:
            handlers.upgrade_cluster(context, cluster, cluster_template, max_batch_size, nodegroup)

    def delete_cluster(self, context: Any, cluster: Any) -> None:
        with _conductor() as handlers:
            handlers.delete_cluster(context, cluster)

    def create_nodegroup(self, context: Any, cluster: Any, nodegroup: Any) -> None:
        with _conductor() as handlers:
            handlers.create_nodegroup(context, cluster, nodegroup)

    def update_nodegroup(self, context: Any, cluster: Any, nodegroup: Any) -> None:
        with _conductor() as handlers:
            handlers.update_nodegroup(context, cluster, nodegroup)

    def delete_nodegroup(self, context: Any, cluster: Any, nodegroup: Any) -> None:
        with _conductor() as handlers:
            handlers.delete_nodegroup(context, cluster, nodegroup)

    def rotate_credential(self, context: Any, cluster: Any) -> None:
        with _conductor() as handlers:
            handlers.rotate_credential(context, cluster)

    def rotate_ca_certificate(self, context: Any, cluster: Any) -> None:
        with _conductor() as handlers:
            handlers.rotate_ca_certificate(context, cluster)

    def update_cluster_status(
        self, context: Any, cluster: Any, use_admin_ctx: bool = False
    ) -> None:
        with _conductor() as handlers:
            handlers.update_cluster_status(context, cluster)

    def get_monitor(self, context: Any, cluster: Any) -> "Monitor":
        from magnum_capi_driver.monitor import Monitor

        return Monitor(context, cluster)

    def create_federation(self, context: Any, federation: Any) -> None:
        raise exception.NotSupported(operation="Federation")

    update_federation = delete_federation = create_federation


@contextmanager
def _conductor() -> Iterator[Any]:
    from magnum_capi_driver import handlers

    with _refusals():
        yield handlers


@contextmanager
def _refusals() -> Iterator[None]:
    """Only with this very class does Magnum answer 400 and leave an upgrade's status alone."""
    try:
        yield
    except (Refusal, Unavailable) as error:
        refusal = exception.NotSupported(_VERBATIM, text=str(error))
        refusal.args = (_VERBATIM,)
        raise refusal from error
