"""The add-ons as the record keeps them."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Addons:
    pass
