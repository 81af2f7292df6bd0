"""The driver's options, registered with Magnum's configuration."""

from oslo_config import cfg

from magnum_capi_driver.conf import addons, cloud, driver, labels

CONF = cfg.CONF


def list_opts() -> list[tuple[cfg.OptGroup, list[cfg.Opt]]]:
    return [
        (driver.GROUP, [*driver.OPTIONS, *cloud.OPTIONS]),
        (addons.GROUP, addons.OPTIONS),
        (labels.GROUP, labels.OPTIONS),
    ]


for _group, _options in list_opts():
    CONF.register_opts(_options, _group)
