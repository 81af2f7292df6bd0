"""What the workload cluster would say about a node. Its fake server is all that there is."""

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.objects import annotations, dig
from magnum_capi_driver.sandbox.controllers.scope import OWN, Scope

# On an OpenStackServer while its server runs: the version of the kubelet in its image.
KUBELET = f"{OWN}/kubelet"


def running_version(scope: Scope, machine: Json) -> str | None:
    server = scope.get("OpenStackServer", dig(machine, "spec.infrastructureRef.name"))
    return annotations(server).get(KUBELET) if server else None
