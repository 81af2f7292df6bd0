"""Between Magnum's values and ours. A source is a table's row or one of Magnum's objects."""

import calendar
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from magnum.drivers.common.driver import Driver as MagnumDriver

from magnum_capi_driver.model import names
from magnum_capi_driver.model.record import Proxy, Taint
from magnum_capi_driver.model.rows import ClusterRow, Columns, GroupRow, Template
from magnum_capi_driver.store.releases import OPTIONAL_GROUP_COLUMNS


def cluster_row(source: Any) -> ClusterRow:
    return ClusterRow(
        **_inherited(source),
        keypair=source.keypair or None,
        uuid=source.uuid,
        name=source.name,
        project_id=source.project_id,
        user_id=source.user_id,
        stack_id=source.stack_id,
        cluster_template_id=source.cluster_template_id,
        create_timeout=source.create_timeout,
        status=source.status,
        status_reason=source.status_reason,
        api_address=source.api_address,
        coe_version=source.coe_version,
        changed_at=_changed_at(source),
    )


def group_row(source: Any) -> GroupRow:
    node_labels, node_taints = (getattr(source, name, None) for name in OPTIONAL_GROUP_COLUMNS)
    return GroupRow(
        uuid=source.uuid,
        name=source.name,
        role=source.role,
        is_default=bool(source.is_default),
        labels=_strings(source.labels),
        flavor_id=source.flavor_id,
        image_id=source.image_id,
        docker_volume_size=source.docker_volume_size,
        node_count=source.node_count,
        min_node_count=source.min_node_count or 0,
        max_node_count=source.max_node_count,
        node_labels=_strings(node_labels),
        node_taints=tuple(
            Taint(key=taint["key"], effect=taint["effect"], value=taint.get("value") or "")
            for taint in node_taints or ()
        ),
        node_addresses=tuple(source.node_addresses or ()),
        project_id=source.project_id,
        stack_id=source.stack_id,
        version=source.version,
        status=source.status,
        status_reason=source.status_reason,
        changed_at=_changed_at(source),
    )


def template(source: Any) -> Template:
    return Template(
        **_inherited(source),
        keypair=source.keypair_id or None,
        uuid=source.uuid,
        name=source.name or "",
        image_id=source.image_id,
        project_id=source.project_id,
        shared=bool(source.public and not source.hidden),
        driver=source.driver or None,
        is_ours=_driver_of(source) == names.ENTRY_POINT,
        network_driver=source.network_driver,
        external_network_id=source.external_network_id or None,
        dns_nameserver=source.dns_nameserver,
        proxy=Proxy(
            http=source.http_proxy or None,
            https=source.https_proxy or None,
            exclude=source.no_proxy or None,
        ),
        insecure_registry=source.insecure_registry or None,
        tls_disabled=bool(source.tls_disabled),
    )


def for_magnum(columns: Columns) -> Columns:
    """Magnum's JSON columns take lists and dicts only."""
    return {name: _plain(value) for name, value in columns.items()}


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [asdict(item) if isinstance(item, Taint) else item for item in value]
    return dict(value) if isinstance(value, Mapping) else value


def _inherited(source: Any) -> Columns:
    return {
        "labels": _strings(source.labels),
        "flavor_id": source.flavor_id,
        "master_flavor_id": source.master_flavor_id,
        "docker_volume_size": source.docker_volume_size,
        "fixed_network": source.fixed_network or None,
        "fixed_subnet": source.fixed_subnet or None,
        "floating_ip_enabled": bool(source.floating_ip_enabled),
        "master_lb_enabled": bool(source.master_lb_enabled),
    }


def _strings(labels: Mapping[str, object] | None) -> dict[str, str]:
    # A template's row keeps JSON numbers and booleans, which Magnum's objects read as text.
    return {key: str(value) for key, value in (labels or {}).items()}


def _changed_at(source: Any) -> float:
    moment = source.updated_at or source.created_at
    return calendar.timegm(moment.utctimetuple())


def _driver_of(source: Any) -> str | None:
    if source.driver:
        return str(source.driver)
    key = (source.server_type, source.cluster_distro, source.coe)
    name: str | None = MagnumDriver.get_drivers().get(key, {}).get("entry_point_name")
    return name
