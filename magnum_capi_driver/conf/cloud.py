"""Options for the clusters' access to the cloud."""

from oslo_config import cfg

OPTIONS: list[cfg.Opt] = [
    cfg.ListOpt(
        "credential_roles",
        default=["member", "_member_", "reader", "load-balancer_member"],
        help="Roles that a cluster's application credential gets, as far as the user who asks has "
        "them. It never gets admin.",
    ),
    cfg.StrOpt(
        "cluster_endpoint_interface",
        default="public",
        choices=["public", "internal"],
        help="Which of the catalogue's endpoints the clusters and the OpenStack provider use.",
    ),
]
