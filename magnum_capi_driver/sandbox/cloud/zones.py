"""The availability zones, which Nova and Cinder name and list alike."""

from .api import Call
from .store import Item

ZONES = ("az1", "az2", "az3")


def index(call: Call) -> Item:
    zones = [{"zoneName": name, "zoneState": {"available": True}, "hosts": None} for name in ZONES]
    return {"availabilityZoneInfo": zones}


def detail(call: Call) -> Item:
    call.require_admin("os-availability-zone:detail")
    return index(call)
