"""Imports what the CLI would import at every start. Only the fork server loads this."""

import gc
from importlib import import_module, metadata

PLUGINS = ("openstack.", "cliff.formatter.")

import_module("openstackclient.shell")
import_module("magnumclient.v1.client")
for distribution in ("python-openstackclient", "python-magnumclient", "cliff"):
    for entry_point in metadata.distribution(distribution).entry_points:
        if entry_point.group.startswith(PLUGINS):
            entry_point.load()
gc.freeze()
