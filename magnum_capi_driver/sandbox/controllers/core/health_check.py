"""The MachineHealthCheck controller. It marks Machines; their owners replace them."""

import math

from magnum_capi_driver.sandbox.controllers import conditions
from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import Condition, flag
from magnum_capi_driver.sandbox.controllers.core import workload
from magnum_capi_driver.sandbox.controllers.objects import (
    age,
    annotations,
    deleting,
    dig,
    is_control_plane,
    name,
    scaled,
    selects,
)
from magnum_capi_driver.sandbox.controllers.scope import Scope

# Nobody waits five minutes for a test. The time that a Node has to start is not shortened,
# because servers are held on purpose.
SPEED_UP = 100
REMEDIATE = "cluster.x-k8s.io/remediate-machine"
SUCCEEDED = Condition("HealthCheckSucceeded", True, "HealthCheckSucceeded")


def remediations_left(trigger: Json, total: int, unhealthy: int) -> int:
    """How many more Machines may be unhealthy. Below zero, none is remediated."""
    if span := trigger.get("unhealthyInRange"):
        low, high = (int(end) for end in span.strip("[]").split("-"))
        return high - unhealthy if unhealthy >= low else -1
    return scaled(trigger.get("unhealthyLessThanOrEqualTo", "100%"), total) - unhealthy


def reconcile(scope: Scope, check: Json) -> None:
    cluster, spec = scope.cluster(), check["spec"]
    if workload.initialized(cluster) and not workload.reachable(scope):
        return
    targets = [m for m in scope.members("Machine") if selects(spec["selector"], m)]
    verdicts = [_verdict(scope, cluster, spec.get("checks", {}), machine) for machine in targets]
    healthy = verdicts.count(SUCCEEDED)
    unhealthy = len(targets) - healthy
    left = remediations_left(dig(spec, "remediation.triggerIf", {}), len(targets), unhealthy)
    for machine, verdict in zip(targets, verdicts, strict=True):
        if verdict and not deleting(machine):
            asked = Condition(
                "OwnerRemediated", False, "WaitingForRemediation", "Waiting for remediation"
            )
            scope.report(
                machine, [verdict, asked] if left >= 0 and not verdict.status else [verdict]
            )
    allowed = flag("RemediationAllowed", True)
    if left < 0:
        message = (
            "Remediation is not allowed, the number of not started or unhealthy machines exceeds "
            f"the limit (total: {len(targets)}, unhealthy: {unhealthy})"
        )
        allowed = Condition(allowed.type, False, "TooManyUnhealthy", message)
    scope.report(
        check,
        [allowed, conditions.NOT_PAUSED],
        currentHealthy=healthy,
        expectedMachines=len(targets),
        observedGeneration=check["metadata"]["generation"],
        remediationsAllowed=max(left, 0),
        targets=sorted(name(machine) for machine in targets) or None,
    )


def _verdict(scope: Scope, cluster: Json, checks: Json, machine: Json) -> Condition | None:
    """None while the Machine is neither healthy nor out of time."""

    def failed(reason: str, message: str) -> Condition:
        return Condition(SUCCEEDED.type, False, reason, f"Health check failed: {message}")

    if REMEDIATE in annotations(machine):
        return failed("HasRemediateAnnotation", "marked for remediation")
    clocks = []
    for key, prefix, reason in (
        ("unhealthyNodeConditions", "Node", "UnhealthyNode"),
        ("unhealthyMachineConditions", "", "UnhealthyMachine"),
    ):
        for rule in checks.get(key, []) if workload.has_node(machine) or not prefix else []:
            found = conditions.stored(machine, prefix + rule["type"])
            if found.get("status") == rule["status"]:
                left = rule["timeoutSeconds"] / SPEED_UP - age(found["lastTransitionTime"])
                message = (
                    f"Condition {rule['type']} on {prefix or 'Machine'} is reporting status "
                    f"{rule['status']} for more than {rule['timeoutSeconds']}s"
                )
                clocks.append((left, failed(reason, message)))
    if not workload.has_node(machine):
        if not (is_control_plane(machine) or workload.initialized(cluster)):
            return None
        limit = checks.get("nodeStartupTimeoutSeconds", 600) or math.inf
        left = limit - age(machine["metadata"]["creationTimestamp"])
        clocks.append(
            (left, failed("NodeStartupTimeout", f"Node failed to report startup in {limit}s"))
        )
    left, verdict = min(clocks, key=lambda clock: clock[0], default=(0, SUCCEEDED))
    if left > 0:
        scope.again_in(left)
        return None
    return verdict
