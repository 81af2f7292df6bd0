"""A cluster's objects, from the watch cache or read afresh. Both are reduced by the same code."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from magnum_capi_driver.kube import client, errors
from magnum_capi_driver.kube.cache import Cache, Source
from magnum_capi_driver.kube.process import PerProcess
from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.kinds import Json, Kind
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.operations.parallel import together
from magnum_capi_driver.topology import observe

Key = tuple[str, str]  # a Cluster's namespace and name

_POOLS = (kinds.CONTROL_PLANE, kinds.MACHINE_DEPLOYMENT)
_REST = tuple(kind for kind in observe.KINDS if kind not in (kinds.CLUSTER, *_POOLS))
# Without Cluster API's Helm provider, add-ons never become ready, but all else can be observed.
_OPTIONAL = (kinds.HELM_CHART_PROXY, kinds.HELM_RELEASE_PROXY)


def cached(namespace: str, name: str) -> Observed:
    """Send no request. Kinds lag independently, so read afresh before acting on the answer."""
    return CACHE.get().get((namespace, name))


def fresh(namespace: str, name: str) -> Observed:
    """Read owners first, so that nothing is older than what it belongs to."""
    cluster = client.connect().get(kinds.CLUSTER, namespace, name)
    return _with(cluster, (namespace, name), _POOLS, _REST)


def pools_and_machines(cluster: Json) -> Observed:
    """Read what a plan needs, in one round trip. It is too little to judge completion by."""
    key = cluster["metadata"]["namespace"], cluster["metadata"]["name"]
    return _with(cluster, key, (*_POOLS, kinds.MACHINE))


def fleet() -> dict[Key, Observed]:
    """Read every cluster in the driver's namespaces, also those of which only parts remain."""
    parts = defaultdict(list)
    for key, part in _read(None, (kinds.CLUSTER,), _POOLS, _REST):
        parts[key].append(part)
    return {key: observe.assemble(found) for key, found in parts.items()}


def _with(cluster: Json | None, key: Key, *stages: Iterable[Kind]) -> Observed:
    parts = [part for owner, part in _read(key, *stages) if owner == key]
    return observe.assemble([observe.reduce(kinds.CLUSTER, cluster), *parts] if cluster else parts)


def _read(key: Key | None, *stages: Iterable[Kind]) -> list[tuple[Key, observe.Part]]:
    lists = (together(*(partial(_list, kind, key) for kind in stage)) for stage in stages)
    return [found for stage in lists for of_kind in stage for found in of_kind]


def _list(kind: Kind, key: Key | None) -> list[tuple[Key, observe.Part]]:
    source = _source(kind)
    namespace, selector = (
        (key[0], f"{source.selector}={key[1]}") if key else (None, source.selector)
    )
    pages = client.connect().pages(kind, namespace, selector, source.metadata_only)
    try:
        return [found for page in pages for obj in page["items"] if (found := _reduce(kind, obj))]
    except errors.NotServed:
        if source.optional:
            return []
        raise


def _source(kind: Kind) -> Source:
    selector = "" if kind == kinds.CLUSTER else names.CLUSTER_NAME_LABEL
    return Source(kind, selector, kind in observe.METADATA_ONLY, kind in _OPTIONAL)


def _reduce(kind: Kind, obj: Json) -> tuple[Key, observe.Part] | None:
    namespace = obj["metadata"]["namespace"]
    if namespace.startswith(names.NAMESPACE_PREFIX) and (owner := observe.owner(kind, obj)):
        return (namespace, owner), observe.reduce(kind, obj)
    return None


CACHE = PerProcess(lambda: Cache(map(_source, observe.KINDS), _reduce, observe.assemble))
