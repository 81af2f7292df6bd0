"""The site's addons."""

from oslo_config import cfg

GROUP = cfg.OptGroup("capi_topology_addons")

OPTIONS: list[cfg.Opt] = []
