"""The management cluster: requests, the per-cluster lock and the watch cache."""
