"""What one poll should do, decided from the rows and the observed objects alone."""

from magnum_capi_driver.model.columns import drift
from magnum_capi_driver.model.sync.chores import Chores, Scale
from magnum_capi_driver.model.sync.verdict import Clock, Verdict, decide

__all__ = ["Chores", "Clock", "Scale", "Verdict", "decide", "drift"]
