"""Which add-ons a cluster gets, and whether it has them yet."""

from magnum_capi_driver.model.addons.catalogue import Site
from magnum_capi_driver.model.addons.choice import choose
from magnum_capi_driver.model.addons.delivery import due, obstacles, release_wait, troubles

__all__ = ["Site", "choose", "due", "obstacles", "release_wait", "troubles"]
