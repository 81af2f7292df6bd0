"""Reads a Magnum cluster's Cluster API objects from inside a sandbox."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from keystoneauth1 import session

from magnum_capi_driver.sandbox.controllers.api import Api, Json
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from magnum_capi_driver.sandbox.processes import SandboxError

UUID_LABEL = "magnum.openstack.org/cluster-uuid"


@dataclass(frozen=True)
class Machine:
    """A Machine and its OpenStackMachine, with the flavor and the image by name."""

    name: str
    control_plane: bool
    version: str
    flavor: str
    image: str
    volume_size: int | None
    volume_type: str | None
    machine: Json = field(repr=False, compare=False)
    openstack_machine: Json = field(repr=False, compare=False)


class Objects:
    def __init__(self, user: session.Session) -> None:
        self._user = user
        self.api = Api(Path(os.environ["KUBECONFIG"]))

    def find(self, kind: str, selector: str = "", namespace: str | None = None) -> list[Json]:
        path = f"{KINDS[kind].path(namespace)}?labelSelector={selector}"
        return list(self.api.request("GET", path)["items"])

    def get(self, kind: str, namespace: str, name: str) -> Json:
        return self.api.request("GET", f"{KINDS[kind].path(namespace)}/{name}")

    def clusters(self, uuid: str) -> list[Json]:
        return self.find("Cluster", f"{UUID_LABEL}={uuid}")

    def cluster(self, uuid: str) -> Json:
        found = self.clusters(uuid)
        if len(found) != 1:
            raise SandboxError(f"{len(found)} Clusters have the label {UUID_LABEL}={uuid}")
        return found[0]

    def owned(self, uuid: str, kind: str) -> list[Json]:
        """List the objects of a kind that are labelled with the Cluster's name."""
        metadata = self.cluster(uuid)["metadata"]
        selector = f"cluster.x-k8s.io/cluster-name={metadata['name']}"
        return self.find(kind, selector, metadata["namespace"])

    def machines(self, uuid: str) -> list[Machine]:
        """List the Machines, control plane first, less any without an OpenStackMachine."""
        servers = {
            server["metadata"]["name"]: server for server in self.owned(uuid, "OpenStackMachine")
        }
        machines = [
            self._summarise(machine, servers[name])
            for machine in self.owned(uuid, "Machine")
            if (name := machine["spec"]["infrastructureRef"]["name"]) in servers
        ]
        return sorted(machines, key=lambda machine: (not machine.control_plane, machine.name))

    def _summarise(self, machine: Json, server: Json) -> Machine:
        spec = server["spec"]
        volume = spec.get("rootVolume", {})
        flavor = spec.get("flavorID") or spec["flavor"]
        image = spec["image"].get("id") or spec["image"]["filter"]["name"]
        return Machine(
            name=machine["metadata"]["name"],
            control_plane="cluster.x-k8s.io/control-plane" in machine["metadata"]["labels"],
            version=machine["spec"]["version"],
            flavor=self._names.get(flavor, flavor),
            image=self._names.get(image, image),
            volume_size=volume.get("sizeGiB"),
            volume_type=volume.get("type"),
            machine=machine,
            openstack_machine=server,
        )

    @cached_property
    def _names(self) -> dict[str, str]:
        flavors = self._user.get("/flavors/detail", endpoint_filter={"service_type": "compute"})
        images = self._user.get("/v2/images", endpoint_filter={"service_type": "image"})
        return {
            item["id"]: item["name"] for item in flavors.json()["flavors"] + images.json()["images"]
        }
