"""The site's label defaults: one option for each declared label."""

from magnum.conf import cinder
from oslo_config import cfg

from magnum_capi_driver.conf import addons
from magnum_capi_driver.model import labels
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.labels import machines, values

GROUP = cfg.OptGroup(
    "capi_topology_labels",
    help="Defaults for labels that neither the template nor the cluster sets. "
    "A cluster takes them up when it is created or upgraded.",
)

# These belong to one cluster, or destroy a tenant's data.
_ONLY_USERS = (
    machines.KUBE_TAG,
    machines.KEEP_ON_UPGRADE,
    machines.API_SERVER_FLOATING_IP,
    machines.DELETE_VOLUMES,
)

OPTIONS: list[cfg.Opt] = [
    cfg.StrOpt(
        label.name,
        sample_default=values.show(label.default),
        help=f"{label.help} It must be {label.parse.allowed}.",
        deprecated_opts=[cfg.DeprecatedOpt(alias) for alias in label.aliases],
    )
    for label in labels.ALL.values()
    if not label.ignored_because and label not in _ONLY_USERS
]

cinder.register_opts(cfg.CONF)


def site_defaults() -> dict[str, str]:
    elsewhere = {
        machines.CONTAINER_INFRA_PREFIX.name: cfg.CONF[addons.GROUP.name].image_prefix or "",
        machines.BOOT_VOLUME_SIZE.name: str(cfg.CONF.cinder.default_boot_volume_size or ""),
        machines.BOOT_VOLUME_TYPE.name: cfg.CONF.cinder.default_boot_volume_type or "",
    }
    ours = {name: text for name, text in cfg.CONF[GROUP.name].items() if text}
    defaults = labels.Settings(elsewhere, ours).given
    try:
        labels.validate(defaults)
    except Refusal as error:
        raise Refusal(
            f"A default in the site's [{GROUP.name}] is wrong: ask the operator to correct it",
            str(error),
        ) from None
    return defaults
