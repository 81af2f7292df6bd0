"""The sizes that a control plane can have. magnum-api imports this, and nothing heavier."""

from magnum_capi_driver.model.errors import Refusal


def check_control_plane(count: int, load_balancer: bool = True) -> None:
    if count < 1 or count % 2 == 0:
        raise Refusal(
            f"A control plane needs an odd number of nodes for etcd's quorum, not {count}: "
            "ask for 1, 3 or 5"
        )
    if count > 1 and not load_balancer:
        raise Refusal(
            "Several control plane nodes need a load balancer: "
            "create a cluster with --master-lb-enabled"
        )
