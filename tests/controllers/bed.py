"""Runs a command in a sandbox whose controllers are upstream's programs.

The managers listen on every interface, and the workload clusters answer at the fake cloud's
addresses, so this enters a network namespace of its own once all is downloaded.
"""

import base64
import os
import subprocess
import sys

import yaml

from magnum_capi_driver.sandbox import programs
from magnum_capi_driver.sandbox.processes import LOOPBACK, listening, python_module, tail
from magnum_capi_driver.sandbox.runtime import Options, Sandbox
from tests.controllers import upstream, validators

PRIVATE_RANGES = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")
MANAGER_FLAGS = (
    "--health-addr=0",
    "--diagnostics-address=0",
    "--skip-crd-migration-phases=StorageVersionMigration",
    "--skip-crd-migration-phases=CleanupManagedFields",
    "--kube-api-qps=500",
    "--kube-api-burst=500",
)
TOPOLOGY = "--feature-gates=ClusterTopology=true"
IGNITION = "--feature-gates=KubeadmBootstrapFormatIgnition=true"
FLAGS = {
    "core": (*MANAGER_FLAGS, TOPOLOGY),
    "bootstrap": (*MANAGER_FLAGS, IGNITION),
    "control-plane": (*MANAGER_FLAGS, TOPOLOGY, IGNITION),
    "openstack": MANAGER_FLAGS,
    "helm-webhooks": (),
}


def main():
    upstream.build()
    validators.install()
    for packages in (programs.KUBERNETES, programs.RABBITMQ):
        programs.install(packages)
    inside = "import sys; from tests.controllers import bed; sys.exit(bed.run(sys.argv[1:]))"
    unshare = ["unshare", "--map-root-user", "--net"]
    os.execvp("unshare", [*unshare, sys.executable, "-c", inside, *sys.argv[1:]])


def run(command):
    # Memory is easier to spare than the time that the Go programs spend collecting garbage.
    os.environ["GOGC"] = "400"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for cidr in PRIVATE_RANGES:
        subprocess.run(["ip", "route", "add", "local", cidr, "dev", "lo"], check=True)
    with Sandbox(Options(crds=upstream.CRDS, conductors=2, controllers=False)) as sandbox:
        start_controllers(sandbox)
        print(f"The bed is up; its logs are in {sandbox.folder}/logs", file=sys.stderr)
        code = sandbox.run(command)
        if code:
            for name in ("workload", *upstream.MANAGERS):
                print(tail(sandbox.processes.log(name), lines=15), file=sys.stderr)
            print(sandbox.log_tails(), file=sys.stderr)
        return code


def start_controllers(sandbox):
    processes, kubernetes = sandbox.processes, sandbox.kubernetes
    kubeconfig = f"--kubeconfig={kubernetes.admin_kubeconfig}"
    # The API server's self-signed certificate is for loopback, so it serves the webhooks too.
    served = processes.folder / "kubernetes"
    certificate = processes.write("webhooks/tls.crt", (served / "apiserver.crt").read_text())
    processes.write("webhooks/tls.key", (served / "apiserver.key").read_text())
    ports = {name: processes.port() for name in upstream.MANAGERS}
    environment = {"no_proxy": "*", "NO_PROXY": "*"}

    for name, port in ports.items():
        webhook = [f"--webhook-port={port}", f"--webhook-cert-dir={certificate.parent}"]
        processes.start(
            name, [upstream.BIN / name, kubeconfig, *webhook, *FLAGS[name]], environment
        )
    processes.start(
        "workload", [upstream.BIN / "workload", kubeconfig, f"--cloud={sandbox.cloud.url}"]
    )
    processes.start(
        "kube-controller-manager",
        [
            kubernetes.bin / "kube-controller-manager",
            kubeconfig,
            "--controllers=garbage-collector-controller,namespace-controller",
            "--leader-elect=false",
            "--secure-port=0",
        ],
    )
    helm_port = processes.port()
    helm = python_module("controllers", kubeconfig, f"--port={helm_port}", "--only=helm")
    processes.start("controllers", helm)

    for name, port in {**ports, "workload": 6443, "controllers": helm_port}.items():
        processes.wait_until(lambda port=port: listening(port), name)
    for name, port in ports.items():
        manifest = processes.write(f"webhooks/{name}.yaml", webhooks(name, port, certificate))
        kubernetes.kubectl("create", f"--filename={manifest}")


def webhooks(name, port, certificate):
    """Upstream's webhook configurations, with a loopback URL in place of each Service."""
    configurations = list(yaml.safe_load_all((upstream.WEBHOOKS / f"{name}.yaml").read_text()))
    for configuration in configurations:
        configuration["metadata"]["name"] = name
        for webhook in configuration["webhooks"]:
            webhook["timeoutSeconds"] = 30
            webhook["clientConfig"] = {
                "url": f"https://{LOOPBACK}:{port}{webhook['clientConfig']['service']['path']}",
                "caBundle": base64.b64encode(certificate.read_bytes()).decode(),
            }
    return yaml.safe_dump_all(configurations)


if __name__ == "__main__":
    main()
