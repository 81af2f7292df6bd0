"""The site's labels."""

from oslo_config import cfg

GROUP = cfg.OptGroup("capi_topology_labels")

OPTIONS: list[cfg.Opt] = []
