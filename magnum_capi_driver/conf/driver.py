"""Options for reaching the management cluster, and for how long to wait."""

from oslo_config import cfg

GROUP = cfg.OptGroup("capi_topology", title="Cluster API topology driver")

OPTIONS: list[cfg.Opt] = [
    cfg.StrOpt(
        "kubeconfig",
        help="Path of the management cluster's kubeconfig. Unset, the driver uses the KUBECONFIG "
        "variable, ~/.kube/config or the pod's service account, in that order.",
    ),
    cfg.FloatOpt(
        "request_timeout",
        default=10,
        min=0.1,
        help="Seconds to wait for one answer from the management cluster or the cloud.",
    ),
    cfg.IntOpt(
        "lease_duration",
        default=20,
        min=1,
        help="Seconds for which a cluster stays locked after the conductor that held it has died.",
    ),
    cfg.FloatOpt(
        "lock_timeout",
        default=30,
        min=0,
        help="Seconds that a request waits for a cluster's lock. Keep it above lease_duration "
        "and below Magnum's rpc_response_timeout.",
    ),
    cfg.IntOpt(
        "progress_timeout",
        default=3600,
        min=1,
        help="Seconds without a newly ready machine after which an update counts as failed. "
        "It still completes by itself if it recovers.",
    ),
    cfg.IntOpt(
        "server_retry_interval",
        default=300,
        min=1,
        help="Seconds after which an operation replaces a new machine whose server the cloud "
        "refused or put in ERROR. The OpenStack provider never tries such a server again.",
    ),
]
