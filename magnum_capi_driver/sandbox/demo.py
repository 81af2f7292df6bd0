"""Takes a cluster through its life with the `openstack` CLI, and checks every result."""

import shlex
import subprocess
import sys

from magnum_capi_driver.sandbox.objects import Machine, Objects
from magnum_capi_driver.sandbox.processes import SandboxError
from magnum_capi_driver.sandbox.rows import Rows, log_in

CLUSTER = "demo"
OLD = ("v1.33.5", "m1.medium")
NEW = ("v1.34.1", "m1.large")


def heading(text: str) -> None:
    print(f"\n## {text}", flush=True)


def openstack(command: str) -> None:
    print(f"\n$ openstack {command}", flush=True)
    if subprocess.run(["openstack", *shlex.split(command)]).returncode:
        raise SandboxError("the command failed")


def expect(what: str, actual: object, wanted: object) -> None:
    if actual != wanted:
        raise SandboxError(f"{what}: wanted {wanted}, found {actual}")


def image(version: str) -> str:
    return f"ubuntu-2404-kube-{version}"


class Demo:
    def __init__(self) -> None:
        user = log_in("demo")
        self.rows = Rows(user)
        self.objects = Objects(user)

    def run(self) -> None:
        heading("Two templates, which differ in image, Kubernetes version and flavor")
        for version, flavor in (OLD, NEW):
            openstack(
                f"coe cluster template create k8s-{version} --coe kubernetes"
                f" --image {image(version)} --flavor {flavor} --master-flavor {flavor}"
                " --external-network public --master-lb-enabled"
                f" --labels kube_tag={version} -c uuid -c name"
            )

        heading("Create")
        openstack(
            f"coe cluster create {CLUSTER} --cluster-template k8s-{OLD[0]}"
            " --master-count 1 --node-count 1"
        )
        uuid = self.rows.wait_for_status(CLUSTER, "CREATE_COMPLETE")["uuid"]
        created = self.check(*OLD, workers=1)

        heading("Upgrade: every machine is replaced")
        openstack(f"coe cluster upgrade {CLUSTER} k8s-{NEW[0]}")
        self.rows.wait_for_status(CLUSTER, "UPDATE_COMPLETE")
        upgraded = self.check(*NEW, workers=1)
        expect("machines that outlived the upgrade", created & upgraded, set())

        heading("Resize: the upgrade stays, and so do its machines")
        openstack(f"coe cluster resize {CLUSTER} 2")
        self.rows.wait_for_size(CLUSTER, 2)
        expect("machines that the resize replaced", upgraded - self.check(*NEW, workers=2), set())

        heading("Delete")
        openstack(f"coe cluster delete {CLUSTER}")
        self.rows.wait_for_status(CLUSTER, "DELETE_COMPLETE")
        expect("Clusters left", self.objects.clusters(uuid), [])
        expect("Machines left", self.objects.find("Machine"), [])
        print("\nThe row, the Cluster and its Machines are gone. Every result was as expected.")

    def check(self, version: str, flavor: str, workers: int) -> set[str]:
        """Show the row and the Machines, check them, and return the Machines' names."""
        openstack(
            f"coe cluster show {CLUSTER} -c status -c coe_version -c flavor_id -c node_count"
            " -c cluster_template_id -c api_address"
        )
        row = self.rows.cluster(CLUSTER)
        machines = self.objects.machines(row["uuid"])
        show(machines)
        template = self.rows.api.get(f"/clustertemplates/k8s-{version}").json()
        wanted = {
            "cluster_template_id": template["uuid"],
            "coe_version": version,
            "flavor_id": flavor,
            "master_flavor_id": flavor,
            "node_count": workers,
        }
        expect("the row", {column: row[column] for column in wanted}, wanted)
        expect("the kube_tag label", row["labels"].get("kube_tag"), version)
        expect(
            "the Machines",
            [(m.control_plane, m.version, m.flavor, m.image) for m in machines],
            [(master, version, flavor, image(version)) for master in [True] + [False] * workers],
        )
        return {machine.name for machine in machines}


def show(machines: list[Machine]) -> None:
    print("Machines in the management cluster:")
    width = max((len(machine.name) for machine in machines), default=0)
    for machine in machines:
        print(f"  {machine.name:{width}}  {machine.version}  {machine.flavor}  {machine.image}")


if __name__ == "__main__":
    try:
        Demo().run()
    except SandboxError as error:
        sys.exit(f"The demo failed: {error}")
