"""Checks of Magnum's configuration, its other drivers, its templates and the cloud."""

from collections.abc import Iterator
from importlib import metadata

from keystoneauth1.exceptions import AuthPluginException
from magnum.drivers.common.driver import Driver as MagnumDriver
from oslo_messaging import opts as messaging_options

from magnum_capi_driver import conf, store
from magnum_capi_driver.cloud import access, lookups
from magnum_capi_driver.conf import CONF
from magnum_capi_driver.model import labels, names, versions
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.inventory import Inventory
from magnum_capi_driver.model.labels.machines import KUBE_TAG
from magnum_capi_driver.model.plans import rules
from magnum_capi_driver.model.rows import Template
from magnum_capi_driver.operations.check.outcome import (
    Outcome,
    combined,
    failure,
    listed,
    success,
    warning,
)

_NETWORK_DRIVERS = ("calico", "cilium")
_REQUIRED_SERVICES = (access.NOVA, access.GLANCE, access.NEUTRON)
_OPTIONAL_SERVICES = {
    access.CINDER: "root volumes and persistent volumes",
    access.OCTAVIA: "several masters and LoadBalancer Services",
}
_NAME_THE_DRIVER = (
    f"Set the image property magnum_driver={names.ENTRY_POINT}, make new templates, "
    "and upgrade the clusters to them"
)


def options() -> Outcome:
    # An option's value is parsed when it is first read.
    for group, _ in conf.list_opts():
        dict(CONF[group.name])
    conf.labels.site_defaults()
    conf.addons.site()
    return combined(list(_option_problems()), f"Magnum {metadata.version('magnum')}")


def _option_problems() -> Iterator[Outcome]:
    ours, templates = CONF.capi_topology, CONF.cluster_template
    if CONF.kubernetes.health_polling_interval < 0:
        yield failure(
            "The health poll is off, so nothing would visit an idle cluster",
            "Set [kubernetes] health_polling_interval to 60",
        )
    allowed = templates.kubernetes_allowed_network_drivers
    if not {"all", *_NETWORK_DRIVERS}.intersection(allowed):
        yield failure(
            "Magnum allows no network driver that this driver installs",
            "Set [cluster_template] kubernetes_allowed_network_drivers to calico,cilium",
        )
    if (default := templates.kubernetes_default_network_driver) not in _NETWORK_DRIVERS:
        yield warning(
            f"A template without --network-driver gets {default}, which this driver refuses",
            "Set [cluster_template] kubernetes_default_network_driver to calico",
        )
    # The RPC client's options exist only once there is a client.
    CONF.register_opts(dict(messaging_options.list_opts())[None])
    if not ours.lease_duration < ours.lock_timeout < CONF.rpc_response_timeout:
        yield warning(
            f"lock_timeout ({ours.lock_timeout:g}) is not between lease_duration "
            f"({ours.lease_duration}) and rpc_response_timeout ({CONF.rpc_response_timeout})",
            "Change [capi_topology] lock_timeout, or requests fail after a conductor's crash",
        )
    # Magnum 23 has dropped trusts, and their options.
    trust = CONF.get("trust") if "trust" in CONF else None
    if trust and not (trust.trustee_domain_admin_password):
        yield warning(
            "This Magnum makes a trust for every cluster, and [trust] is not set up",
            "Configure [trust] as Magnum's install guide says",
        )


def database() -> Outcome:
    remedy = "Check [database] connection, and run magnum-db-manage upgrade"
    if not CONF.database.connection:
        return failure("No database is configured", remedy)
    try:
        return success(f"Clusters: {len(store.cluster_rows())}")
    except Unavailable as error:
        return failure(str(error), remedy)


def service_user() -> Outcome:
    remedy = "Give Magnum's user and password in [keystone_auth]"
    if not (CONF.keystone_auth.auth_type or CONF.keystone_auth.auth_section):
        return failure("[keystone_auth] names no auth_type", remedy)
    try:
        cloud = access.as_service("")
        token = cloud.token
    except (Refusal, Unavailable, AuthPluginException) as error:
        return failure(str(error), remedy)
    problems = []
    if "admin" not in (token.role_names or ()):
        problems.append(
            failure(
                f"{token.username} is no admin, and cannot clean up after deleted clusters",
                f"openstack role add --user {token.user_id} --project {token.project_id} admin",
            )
        )
    for api in (*_REQUIRED_SERVICES, *_OPTIONAL_SERVICES):
        if not cloud.has(api):
            detail = f"The catalogue has no endpoint for {api.name}"
            remedy = f"Check region_name and endpoint_type in [{api.group}]"
            use = _OPTIONAL_SERVICES.get(api)
            problems.append(
                warning(f"{detail}, which {use} need", remedy) if use else failure(detail, remedy)
            )
    return combined(problems, f"{token.username} is an admin, and finds every service")


def drivers() -> Outcome:
    """A template that names no driver goes to whichever one offers its image's distribution."""
    if names.ENTRY_POINT in CONF.drivers.disabled_drivers:
        return failure(
            "This driver is disabled", f"Remove {names.ENTRY_POINT} from [drivers] disabled_drivers"
        )
    installed = {entry.name for entry in metadata.entry_points(group="magnum.drivers")}
    others = sorted(installed - {names.ENTRY_POINT, *CONF.drivers.disabled_drivers})
    try:
        MagnumDriver.get_drivers()
    except Exception as error:  # raised by another package's import or constructor
        return failure(
            f"Magnum cannot load its drivers ({listed(others)}): {error!r}",
            "Repair the broken one, or name it in [drivers] disabled_drivers",
        )
    beside = f"Also enabled: {listed(others)}" if others else "No other driver is enabled"
    return combined(list(_clashes(others)), beside)


def _clashes(others: list[str]) -> Iterator[Outcome]:
    by_uuid = {template.uuid: template for template in store.templates()}
    lost, taken, unnamed = [], [], []
    for row in store.cluster_rows():
        template = by_uuid.get(row.cluster_template_id)
        if not template:
            continue
        if row.is_ours and not template.is_ours:
            lost.append(row.uuid)
        elif template.is_ours and row.is_foreign:
            taken.append(row.uuid)
        elif row.is_ours and not template.driver:
            unnamed.append(row.uuid)
    if lost:
        yield failure(
            f"Magnum sends these clusters of this driver to another: {listed(lost)}",
            f"Name the other in [drivers] disabled_drivers for the time being. {_NAME_THE_DRIVER}",
        )
    if taken:
        yield failure(
            f"Magnum sends another driver's clusters here, to be refused: {listed(taken)}",
            "Install and enable the driver that made them",
        )
    if unnamed:
        yield warning(
            "A driver that is installed later would take these clusters, "
            f"as their templates name none: {listed(unnamed)}",
            _NAME_THE_DRIVER,
        )
    if "default_driver" in CONF.drivers and others and not CONF.drivers.default_driver:
        yield warning(
            f"A new template that names no driver gets {min(*others, names.ENTRY_POINT)}",
            "Say which you want in [drivers] default_driver",
        )


def templates() -> Outcome:
    """Only the shared templates are the operator's. A user learns of a fault when it is used."""
    shared = [each for each in store.templates() if each.is_ours and each.shared]
    problems = []
    for template in shared:
        try:
            _check_template(template)
        except Refusal as refusal:
            detail = f"Template {template.name or template.uuid}, image {template.image_id}"
            problems.append(warning(f"{detail}: {refusal}", "Correct or hide the template"))
    return combined(problems, f"Public templates, each with an image and a version: {len(shared)}")


def _check_template(template: Template) -> None:
    rules.check_template(template)
    labels.validate(template.labels)
    found = lookups.images(access.as_service(""), template.image_id)
    if len(found) > 1:
        return  # an admin also sees other projects' private images of that name
    image = Inventory(images=found).image(template.image_id)
    versions.choose(image.version, labels.Settings(template.labels)[KUBE_TAG])
