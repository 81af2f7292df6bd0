"""What is refused or reported about labels."""

from collections.abc import Mapping
from functools import cache

from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.labels import machines, values
from magnum_capi_driver.model.labels.label import Effect, Label
from magnum_capi_driver.model.labels.lookup import (
    ALL,
    Settings,
    find,
    read,
    same,
    settings,
    spelling,
)
from magnum_capi_driver.model.record import Record

MAX_LABELS = 500
MAX_KEY_LENGTH = 255
MAX_VALUE_LENGTH = 16 * 1024


def validate(raw: Mapping[str, str]) -> None:
    if len(raw) > MAX_LABELS:
        raise Refusal(f"There are more than {MAX_LABELS} labels: remove some")
    seen: dict[str, str] = {}
    for key, value in raw.items():
        text = str(value).strip()
        if len(key) > MAX_KEY_LENGTH or len(text) > MAX_VALUE_LENGTH:
            raise Refusal(
                f"A label's name exceeds {MAX_KEY_LENGTH} characters or its value "
                f"{MAX_VALUE_LENGTH}: shorten it",
                f"It is {key[:MAX_KEY_LENGTH]!r}.",
            )
        if text and (label := find(key)):
            read(label, text)
            if not same(key, seen.setdefault(spelling(key), text), text):
                raise Refusal(
                    f"The label {spelling(key)} is given in two spellings with different "
                    "values: remove one"
                )


def pin(site_defaults: Mapping[str, str], previous: Record | None) -> dict[str, str]:
    """Return the defaults to record. Those that cannot change stay as they were at create."""
    site = Settings(site_defaults)
    at_create = Settings(previous.defaults) if previous else site
    frozen = {
        name: values.show(at_create[label])
        for name, label in ALL.items()
        if label.effect is Effect.FROZEN
    }
    return {name: text for name, text in (site.given | frozen).items() if text}


def check_frozen(before: Record, after: Record) -> None:
    old, new = settings(before), settings(after)
    idle = _idle(after, new)
    for label in ALL.values():
        if label.effect is Effect.FROZEN and label not in idle and old[label] != new[label]:
            raise Refusal(
                f"The label {label.name} cannot change once a cluster exists: "
                "use a template that has the cluster's value, or create a new cluster",
                f"It is {values.show(old[label]) or 'unset'}, "
                f"and would become {values.show(new[label]) or 'unset'}.",
            )


def notices(record: Record) -> list[str]:
    """Say which of the user's labels are known, and yet have no effect."""
    cluster = settings(record)
    idle = _idle(record, cluster)
    found = [
        f"Label {name} is ignored: {why}"
        for name in Settings(record.labels).given
        if (why := ALL[name].ignored_because)
        or ((why := idle.get(ALL[name], "")) and cluster[ALL[name]] != ALL[name].default)
    ]
    # A held group still has the labels of an earlier template.
    for group in (group for group in record.workers if not record.holds(group)):
        own = Settings(group.labels or {})
        found += [
            f"Label {name} of node group {group.name} is ignored: only the cluster's counts"
            for name in own.given
            if not ALL[name].per_group and own[ALL[name]] != cluster[ALL[name]]
        ]
    return [*found, *record.addons.notices]


def _idle(record: Record, chosen: Settings) -> dict[Label[object], str]:
    """Return the labels that mean nothing for this cluster, each with the reason."""
    network = record.network
    conditions: list[tuple[bool, str, tuple[Label[object], ...]]] = [
        (network.driver != "calico", "the CNI is not Calico", (machines.CALICO_IPV4POOL,)),
        (network.driver != "cilium", "the CNI is not Cilium", (machines.CILIUM_IPV4POOL,)),
        (
            bool(network.network_id or network.subnet_id),
            "the cluster uses an existing network",
            (machines.FIXED_SUBNET_CIDR,),
        ),
        (
            not network.load_balancer,
            "the API has no load balancer",
            (machines.API_SERVER_LB_FLAVOR, machines.API_SERVER_LB_AVAILABILITY_ZONE),
        ),
        (not network.floating_ip, "the API has no floating IP", (machines.API_SERVER_FLOATING_IP,)),
        (
            not chosen[machines.OIDC_ISSUER_URL],
            "oidc_issuer_url is not set",
            _named("oidc_"),
        ),
        (not chosen[machines.AUDIT_LOG_ENABLED], "the audit log is off", _named("audit_log_max_")),
        (not chosen[machines.ETCD_VOLUME_SIZE], "etcd has no disk", _named("etcd_blockdevice_")),
        (
            not any(settings(record, group)[machines.BOOT_VOLUME_SIZE] for group in record.groups),
            "boot_volume_size is 0",
            (machines.BOOT_VOLUME_TYPE,),
        ),
        (
            not any(group.docker_volume_size for group in record.groups),
            "docker_volume_size is not set",
            (machines.DOCKER_VOLUME_TYPE,),
        ),
    ]
    return {label: why for holds, why, labels in conditions if holds for label in labels}


@cache
def _named(prefix: str) -> tuple[Label[object], ...]:
    return tuple(label for name, label in ALL.items() if name.startswith(prefix))
