"""Options for the clusters' access to the cloud."""

from oslo_config import cfg

OPTIONS: list[cfg.Opt] = []
