"""The magnum-capi-manage command."""
