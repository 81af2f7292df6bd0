"""The objects that deliver a cluster's add-ons."""
