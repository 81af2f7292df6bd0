"""The labels that shape add-ons."""

from magnum_capi_driver.model.labels.label import Label

LABELS: tuple[Label[object], ...] = ()
