"""One round of look-ups, made side by side, for everything that a request names."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from oslo_log import log

from magnum_capi_driver.cloud import credentials, floating_ips, lookups
from magnum_capi_driver.cloud.access import CINDER, MANILA, NOVA, OCTAVIA, Access
from magnum_capi_driver.cloud.service import Denied
from magnum_capi_driver.conf.labels import site_defaults
from magnum_capi_driver.model.errors import Unavailable
from magnum_capi_driver.model.inventory import Inventory, Query
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.labels import Label, Settings
from magnum_capi_driver.model.labels import machines as labels

LOG = log.getLogger(__name__)

Lookup = Callable[[], Json]  # gives some of the Inventory's fields


def survey(access: Access, query: Query) -> Inventory:
    fields: Json = {
        "has_volumes": access.has(CINDER),
        "has_load_balancers": access.has(OCTAVIA),
    }
    given = _Given(query)
    wanted = [
        *_needed(access, query, given),
        *(partial(_if_allowed, each) for each in _for_addons(access, query)),
        *(partial(_if_possible, each) for each in _for_checks(access, query, given)),
    ]
    with ThreadPoolExecutor(max_workers=8) as pool:
        for part in pool.map(lambda lookup: lookup(), wanted):
            for name, value in part.items():
                if name == "quotas":
                    fields[name] = fields.get(name, {}) | value
                else:
                    fields[name] = fields[name] + value if name in fields else value
    return Inventory(**fields)


class _Given:
    """Every value that the request's labels, or the site's defaults, might give a label."""

    def __init__(self, query: Query) -> None:
        layers = (site_defaults(), *query.labels) if query.labels else ()
        self._layers = [Settings(layer) for layer in layers]

    def __call__(self, *wanted: Label[object]) -> bool:
        return any(label.name in layer.given for layer in self._layers for label in wanted)

    def networks(self) -> set[str]:
        return {name for layer in self._layers for name in layer[labels.EXTRA_NETWORK_NAMES]}


def _needed(access: Access, query: Query, given: _Given) -> Iterator[Lookup]:
    def images(ref: str) -> Json:
        return {"images": lookups.images(access, ref)}

    def networks(ref: str) -> Json:
        return {"networks": lookups.networks(access, ref)}

    def keypair(name: str) -> Json:
        key = credentials.public_key(access, name)
        return {"public_keys": {name: key} if key else {}}

    yield from (partial(images, ref) for ref in set(query.images) if ref)
    yield from (partial(networks, ref) for ref in given.networks())
    if query.flavors:
        yield lambda: {"flavors": lookups.flavors(access)}
    if query.keypair:
        yield partial(keypair, query.keypair)
    if query.creating or query.external_network:
        yield lambda: {"external_networks": lookups.external_networks(access)}
    if query.fixed_network or query.fixed_subnet:
        yield partial(lookups.subnets, access, query.fixed_network, query.fixed_subnet)


def _for_addons(access: Access, query: Query) -> Iterator[Lookup]:
    def volume_types() -> Json:
        found = access.service(CINDER).list("types", "volume_types")
        return {
            "volume_types": tuple(sorted(each["name"] for each in found)),
            "volume_type_ids": tuple(each["id"] for each in found),
        }

    if query.labels and access.has(CINDER):
        yield volume_types
        yield lambda: {"default_volume_type": lookups.default_volume_type(access)}
        yield lambda: {"volume_zones": lookups.zones(access, CINDER)}
    if query.labels and access.has(OCTAVIA):
        yield partial(_octavia, access, "providers")
    if query.labels and access.has(MANILA):
        yield lambda: {"share_types": lookups.names(access, MANILA, "types", "share_types")}


def _for_checks(access: Access, query: Query, given: _Given) -> Iterator[Lookup]:
    yield lambda: {"quotas": lookups.quotas(access, NOVA)}
    if access.has(CINDER):
        yield lambda: {"quotas": lookups.quotas(access, CINDER)}
    if given(labels.AVAILABILITY_ZONE, labels.CONTROL_PLANE_AVAILABILITY_ZONES):
        yield lambda: {"compute_zones": lookups.zones(access, NOVA)}
    if query.creating and given(labels.API_SERVER_FLOATING_IP):
        yield lambda: {"floating_ips": floating_ips.find(access)}
    if query.creating and given(labels.API_SERVER_LB_FLAVOR) and access.has(OCTAVIA):
        yield partial(_octavia, access, "flavors")


def _octavia(access: Access, key: str) -> Json:
    return {f"load_balancer_{key}": lookups.names(access, OCTAVIA, f"lbaas/{key}", key)}


def _if_allowed(lookup: Lookup) -> Json:
    try:
        return lookup()
    except Denied as error:
        if error.status == 401:
            raise
        LOG.info("Skipping a look-up: %s", error)
        return {}


def _if_possible(lookup: Lookup) -> Json:
    """A look-up that only feeds a check must not be what stops a request."""
    try:
        return _if_allowed(lookup)
    except Unavailable as error:
        LOG.warning("Skipping a check: %s", error)
        return {}
