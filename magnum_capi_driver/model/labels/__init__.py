"""Magnum labels, each declared once in `machines` or `addons`."""

from magnum_capi_driver.model.labels.label import Effect, Label
from magnum_capi_driver.model.labels.lookup import ALL, Settings, canonical, same, settings
from magnum_capi_driver.model.labels.rules import check_frozen, notices, pin, validate

__all__ = [
    "ALL",
    "Effect",
    "Label",
    "Settings",
    "canonical",
    "check_frozen",
    "notices",
    "pin",
    "same",
    "settings",
    "validate",
]
