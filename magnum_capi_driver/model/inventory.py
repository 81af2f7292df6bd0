"""What the cloud has for a project, and how the names that people type are matched to it.

A collection that is None could not be looked at, and the checks that need it are skipped.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.resources import Flavor, Image, Keypair

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Query:
    """What a request names. The empty query asks for the quotas alone."""

    images: Collection[str] = ()
    flavors: Collection[str] = ()
    labels: tuple[Mapping[str, str], ...] = ()
    external_network: str | None = None
    fixed_network: str | None = None
    fixed_subnet: str | None = None
    keypair: str | None = None
    creating: bool = False


@dataclass(frozen=True)
class Entry(Generic[T]):
    id: str
    name: str
    value: T
    usable: bool = True


@dataclass(frozen=True, kw_only=True)
class Subnet:
    id: str
    network_id: str
    cidr: str
    routed: bool | None = None  # unset where the project cannot see the network's routers


@dataclass(frozen=True, kw_only=True)
class FloatingIp:
    id: str
    address: str
    network_id: str
    port_id: str | None = None
    description: str = ""


@dataclass(frozen=True)
class Quota:
    limit: int
    used: int = 0


@dataclass(frozen=True, kw_only=True)
class Inventory:
    images: Sequence[Entry[Image]] = ()
    flavors: Sequence[Entry[Flavor]] = ()
    networks: Sequence[Entry[str]] = ()  # with the project that owns each
    external_networks: Sequence[Entry[bool]] = ()  # with whether each is the default
    subnets: Sequence[Entry[Subnet]] = ()
    floating_ips: Sequence[FloatingIp] | None = None
    public_keys: Mapping[str, str] = field(default_factory=dict)

    volume_types: tuple[str, ...] | None = None  # names
    volume_type_ids: tuple[str, ...] = ()
    default_volume_type: str | None = None
    share_types: tuple[str, ...] | None = None
    compute_zones: tuple[str, ...] | None = None
    volume_zones: tuple[str, ...] | None = None
    load_balancer_providers: tuple[str, ...] | None = None
    load_balancer_flavors: tuple[str, ...] | None = None
    quotas: Mapping[str, Quota] = field(default_factory=dict)  # without the unlimited ones

    has_volumes: bool = True  # whether the catalogue has Cinder
    has_load_balancers: bool = True  # and Octavia

    def image(self, ref: str) -> Image:
        entry = pick("image", ref, self.images)
        if not entry.usable:
            raise Refusal(
                "The image is not active: choose another, or ask its owner to activate it",
                f"It is {ref!r}.",
            )
        return replace(entry.value, ref=ref)

    def flavor(self, ref: str) -> Flavor:
        entry = pick("flavor", ref, self.flavors)
        if not entry.usable:
            raise Refusal("The flavor is disabled: choose another", f"It is {ref!r}.")
        return replace(entry.value, ref=ref)

    def find_flavor(self, ref: str) -> Flavor | None:
        found = matches(ref, self.flavors)
        return replace(found[0].value, ref=ref) if len(found) == 1 else None

    def network_id(self, ref: str) -> str:
        entry = pick("network", ref, self.networks)
        if not entry.usable:
            raise Refusal(
                "The network takes no ports of this project: name one that it owns or shares",
                f"It is {ref!r}.",
            )
        return entry.id

    def keypair(self, name: str) -> Keypair:
        """The caller need not have the key, as long as the user of the cluster's credential has."""
        return Keypair(name=name, public_key=self.public_keys.get(name))


def matches(ref: str, entries: Sequence[Entry[T]]) -> list[Entry[T]]:
    """An id wins over a name, a name as typed over one in another case, and usable over not."""
    loose = ref.strip().casefold()
    found = (
        [entry for entry in entries if entry.id.casefold() == loose]
        or [entry for entry in entries if entry.name == ref]
        or [entry for entry in entries if entry.name == ref.strip()]
        or [entry for entry in entries if entry.name.strip().casefold() == loose]
    )
    distinct = list({entry.id: entry for entry in found}.values())
    return [entry for entry in distinct if entry.usable] or distinct


def pick(noun: str, ref: str, entries: Sequence[Entry[T]]) -> Entry[T]:
    found = matches(ref, entries)
    if not found:
        raise Refusal(
            f"The {noun} does not exist, or the project cannot see it: name one that it can use",
            f"It is {ref!r}.",
        )
    if len(found) > 1:
        raise Refusal(
            f"More than one {noun} has that name: give its id",
            f"{ref!r} matches {', '.join(sorted(entry.id for entry in found)[:10])}.",
        )
    return found[0]
