"""StorageClasses: one for each type. Kubernetes refuses changes to one, so we never make any."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from magnum_capi_driver.model import names
from magnum_capi_driver.model.addon_record import Addons, ShareClass, VolumeClass
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.inventory import Inventory
from magnum_capi_driver.model.labels import Settings
from magnum_capi_driver.model.labels import addons as labels

# A class without a type gets Cinder's default. It serves where the types cannot be listed.
_ANY_TYPE = ""


def volume_classes(
    chosen: Settings, before: Addons, inventory: Inventory
) -> tuple[VolumeClass, ...]:
    kept = before.volume_classes
    types = set(inventory.volume_types or (() if kept else (_ANY_TYPE,)))
    new = types - {each.type for each in kept}
    if not new:
        return kept
    default = None if kept else _default_type(types, inventory)
    pattern = VolumeClass(
        name="",
        type="",
        zone=_zone(chosen, inventory),
        reclaim_policy=chosen[labels.CSI_CINDER_RECLAIM_POLICY],
        binding_mode=chosen[labels.CSI_CINDER_VOLUME_BINDING_MODE],
        file_system=chosen[labels.CSI_CINDER_FSTYPE],
        expandable=chosen[labels.CSI_CINDER_ALLOW_VOLUME_EXPANSION],
    )
    taken = {each.name for each in kept} | {each.name for each in before.share_classes}
    return kept + tuple(
        replace(pattern, name=name, type=type_, is_default=type_ == default)
        for type_, name in _name_all(new, "", taken).items()
    )


def share_classes(
    chosen: Settings, before: Addons, inventory: Inventory, taken: Collection[str]
) -> tuple[ShareClass, ...]:
    kept = before.share_classes
    network_id = chosen[labels.MANILA_CSI_SHARE_NETWORK_ID]
    if not network_id:
        return kept
    new = set(inventory.share_types or ()) - {each.type for each in kept}
    return kept + tuple(
        ShareClass(name=name, type=type_, network_id=network_id)
        for type_, name in _name_all(new, "share-", {*taken, *(each.name for each in kept)}).items()
    )


def _default_type(types: Collection[str], inventory: Inventory) -> str:
    default = inventory.default_volume_type
    return default if default and default in types else min(types)


def _zone(chosen: Settings, inventory: Inventory) -> str | None:
    asked, zones = chosen[labels.CSI_CINDER_AVAILABILITY_ZONE], inventory.volume_zones
    if not zones:
        return asked
    if not asked:
        return zones[0] if len(zones) == 1 else None
    matches = [asked] if asked in zones else [z for z in zones if z.casefold() == asked.casefold()]
    if len(matches) != 1:
        raise Refusal(
            "The label csi_cinder_availability_zone names no zone of Cinder: correct it",
            f"It is {asked!r}, and Cinder has {', '.join(zones)}.",
        )
    return matches[0]


def _name_all(types: Iterable[str], prefix: str, taken: Collection[str]) -> dict[str, str]:
    """Give each type a readable name, or one with a digest if that is taken."""
    plain = {
        type_: names.dns_label(
            re.sub(r"[\W_]+", "-", prefix + (type_ or "cinder")).lower().strip("-"), 63
        )
        for type_ in types
    }
    named: dict[str, str] = {}
    used = set(taken)
    # A type whose name is valid as it stands has the first claim to it.
    for type_ in sorted(plain, key=lambda type_: (plain[type_] != prefix + type_, type_)):
        name = plain[type_]
        while name in used:
            name = names.dns_label(f"{name} ", 63)
        named[type_] = name
        used.add(name)
    return named
