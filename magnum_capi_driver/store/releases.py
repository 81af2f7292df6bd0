"""Every difference between Magnum 20 and 23 that the driver knows of."""

from functools import cache
from importlib import metadata


@cache
def _major() -> int:
    return int(metadata.version("magnum").partition(".")[0])


def polls_failed_clusters() -> bool:
    """Before 22, no periodic task calls the driver for a cluster that is *_FAILED."""
    return _major() >= 22


# Before 23 node groups lack these, and they read as empty.
OPTIONAL_GROUP_COLUMNS = ("node_labels", "node_taints")
# Before 21 there is no credential rotation, so Magnum never calls `rotate_credential`.
# Before 23 Magnum makes a trust for each cluster, unless it reads the driver's `needs_trust`.
