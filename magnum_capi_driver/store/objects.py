"""The objects that Magnum hands to the driver, and saves when the call returns."""

from typing import Any

from magnum_capi_driver.model.rows import Columns
from magnum_capi_driver.store import convert


def show(target: Any, columns: Columns) -> None:
    """Put values on an object for Magnum's notifications, without Magnum saving them again."""
    known = [name for name in columns if name in target.fields]
    for name, value in convert.for_magnum({name: columns[name] for name in known}).items():
        setattr(target, name, value)
    if known:
        target.obj_reset_changes(known)


def forget_changes(target: Any) -> None:
    """Keep Magnum's next save from writing what the object had when the call began."""
    target.obj_reset_changes()
