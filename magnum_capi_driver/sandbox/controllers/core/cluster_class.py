"""A ClusterClass takes ownership of its templates and publishes its variables."""

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.conditions import NOT_PAUSED, Condition, flag
from magnum_capi_driver.sandbox.controllers.objects import dig, pick
from magnum_capi_driver.sandbox.controllers.scope import Scope


def reconcile(scope: Scope, cluster_class: Json) -> None:
    spec = cluster_class["spec"]
    holders = [spec["infrastructure"], spec["controlPlane"]]
    holders.append(spec["controlPlane"].get("machineInfrastructure", {}))
    for worker in dig(spec, "workers.machineDeployments", []):
        holders += [worker["bootstrap"], worker["infrastructure"]]
    templates = [scope.follow(holder, "templateRef") for holder in holders if holder]
    for template in {id(t): t for t in templates if t}.values():
        scope.adopt(template, cluster_class)
    variables = [
        {
            "name": variable["name"],
            "definitions": [{"from": "inline"} | pick(variable, ("required", "schema"))],
        }
        for variable in spec.get("variables", [])
    ]
    references = flag("RefVersionsUpToDate", True)
    if not all(templates):
        message = "Please check controller logs for errors"
        references = Condition(references.type, None, "InternalError", message)
    scope.report(
        cluster_class,
        [references, flag("VariablesReady", True), NOT_PAUSED],
        variables=sorted(variables, key=lambda variable: variable["name"]) or None,
        observedGeneration=cluster_class["metadata"]["generation"] if all(templates) else None,
    )
