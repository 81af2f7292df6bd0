"""Magnum's database and certificate store, in the driver's own terms."""

from magnum_capi_driver.store.tables import (
    all_rows,
    cluster_rows,
    destroy,
    groups,
    groups_by_cluster,
    read,
    template,
    templates,
    write,
)

__all__ = [
    "all_rows",
    "cluster_rows",
    "destroy",
    "groups",
    "groups_by_cluster",
    "read",
    "template",
    "templates",
    "write",
]
