"""OpenStack: look-ups, credentials, server groups, floating IPs and clean-up."""
