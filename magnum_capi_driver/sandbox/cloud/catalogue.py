"""The entries that lead from Keystone's catalogue to the fake cloud."""

from typing import NamedTuple


class Service(NamedTuple):
    type: str
    name: str
    path: str


SERVICES = (
    Service("image", "glance", "/image"),
    Service("compute", "nova", "/compute/v2.1"),
    Service("network", "neutron", "/network"),
    Service("block-storage", "cinder", "/volume/v3"),
    Service("load-balancer", "octavia", "/load-balancer"),
)
# Always served, but many clouds lack it, so a test that wants it registers it.
MANILA = Service("shared-file-system", "manila", "/share/v2")
