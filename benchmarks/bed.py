"""The servers that all drivers share: the sandbox's, less RabbitMQ and magnum-api."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import tenacity

from benchmarks import programs
from benchmarks.storage import Storage
from magnum_capi_driver.sandbox.cloud.control import CloudControl
from magnum_capi_driver.sandbox.controllers import crds, kinds
from magnum_capi_driver.sandbox.controllers.api import Api, ApiError, Json
from magnum_capi_driver.sandbox.databases import SQLite
from magnum_capi_driver.sandbox.identity import Keystone
from magnum_capi_driver.sandbox.magnum import Magnum
from magnum_capi_driver.sandbox.management import DRIVER_USER, ManagementCluster
from magnum_capi_driver.sandbox.processes import LOOPBACK, Processes, listening
from magnum_capi_driver.sandbox.stand_ins import Cloud, Controllers

FLOW = "benchmark"
DISPATCHED = re.compile(
    rf'^apiserver_flowcontrol_dispatched_requests_total{{flow_schema="{FLOW}".*}} (\S+)$', re.M
)
# Kinds that only the peers make.
EXTRA_KINDS = (
    ("MachineSet", "machinesets", kinds.CORE, "v1beta1"),
    ("HelmRelease", "helmreleases", "addons.stackhpc.com", "v1alpha1"),
    ("Manifests", "manifests", "addons.stackhpc.com", "v1alpha1"),
)
OPEN_SCHEMA = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


class Kubernetes(ManagementCluster):
    @property
    def etcd_url(self) -> str:
        return f"http://{LOOPBACK}:{self._etcd_port}"

    def _start_etcd(self) -> None:
        command = [
            programs.etcd(),
            f"--data-dir={self._folder}/etcd",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls=http://{LOOPBACK}:0",
            f"--max-request-bytes={10 * 2**20}",
            f"--quota-backend-bytes={8 * 2**30}",
            "--unsafe-no-fsync",
        ]
        self._processes.start("etcd", command)
        self._processes.wait_until(lambda: listening(self._etcd_port), "etcd")


class Bed:
    def __init__(self, processes: Processes) -> None:
        self.processes = processes
        self.kubernetes = Kubernetes(processes)
        self.keystone = Keystone(processes)
        self.cloud = Cloud(processes)
        self.controllers = Controllers(processes)
        self._paths: dict[str, list[str]] = {}
        self._database = SQLite(processes)
        magnum = Magnum(processes, SimpleNamespace(url="fake:/"), conductors=0)
        # As in production: the sandbox logs the driver at DEBUG.
        quiet = processes.write("quiet.conf", "[DEFAULT]\ndefault_log_levels = stevedore=WARN\n")
        magnum.configure(
            self.keystone, self._database.url, self.kubernetes.driver_kubeconfig, quiet
        )
        self.config = magnum.config

    def start(self, pool: ThreadPoolExecutor) -> None:
        steps = [
            pool.submit(self._start_kubernetes),
            pool.submit(self.keystone.start, self.cloud.catalogue()),
            pool.submit(self.cloud.start, self.keystone.url),
            pool.submit(self._database.prepare_for_magnum, self.config),
        ]
        for step in steps:
            step.result()
        self.storage = Storage(
            self.processes.folder / "magnum.sqlite", self.kubernetes.etcd_url, self._wait_for_caches
        )

    def kubernetes_requests(self) -> int:
        """Count what the drivers' account has asked so far. A watch counts when it opens."""
        found = DISPATCHED.search(self.kubernetes.kubectl("get", "--raw=/metrics"))
        return int(float(found[1])) if found else 0

    def cloud_requests(self) -> int:
        """Count the calls to Keystone and the fake cloud, less the cloud's own token checks."""
        log = self.processes.log("keystone").read_text()
        identity = sum(" HTTP/1.1" in line and "?nocatalog" not in line for line in log.split("\n"))
        return identity + len(CloudControl(self.cloud.url).requests())

    def _start_kubernetes(self) -> None:
        self.kubernetes.start()
        self.kubernetes.authorize_driver()
        self.api = Api(self.kubernetes.admin_kubeconfig)
        # Helm, for one, needs more than our role gives.
        self.kubernetes.kubectl(
            "create",
            "clusterrolebinding",
            FLOW,
            "--clusterrole=cluster-admin",
            f"--user={DRIVER_USER}",
        )
        self.api.request("POST", "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas", _flow())
        # Without a webhook the versions differ in name alone, so each driver reads what it wrote.
        for kind in kinds.CUSTOM:
            older = ["v1beta1"] if kind.version == "v1beta2" else []
            self._define(kind.name, kind.plural, kind.group, kind.version, *older)
        for extra in EXTRA_KINDS:
            self._define(*extra)
        self._wait_for_caches(self._paths, "")

    def _wait_for_caches(self, plurals: Iterable[str], revision: str) -> None:
        """A list is answered only once the cache of its kind and version is up to date."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(ApiError),
            wait=tenacity.wait_fixed(0.2),
            stop=tenacity.stop_after_delay(900),
            reraise=True,
        )
        query = f"labelSelector=nothing&resourceVersion={revision}"

        def ask(path: str) -> None:
            # `wraps` would share one set of statistics among the threads.
            retrying.copy()(self.api.request, "GET", f"{path}?{query}")

        with ThreadPoolExecutor(32) as pool:
            list(pool.map(ask, [path for each in plurals for path in self._paths.get(each, [])]))

    def _define(self, kind: str, plural: str, group: str, *versions: str) -> None:
        contract = crds.CONTRACTS.get(group)
        definition = {
            "metadata": {
                "name": f"{plural}.{group}",
                "labels": {f"{kinds.CORE}/{contract}": versions[0]} if contract else {},
            },
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [
                    {
                        "name": version,
                        "served": True,
                        "storage": version == versions[0],
                        "schema": {"openAPIV3Schema": OPEN_SCHEMA},
                        "subresources": {"status": {}},
                    }
                    for version in versions
                ],
            },
        }
        self.api.request("POST", crds.PATH, definition)
        self._paths[plural] = [f"/apis/{group}/{version}/{plural}" for version in versions]


def _flow() -> Json:
    """Give the drivers' account a counter of its own at the API server, and never throttle it."""
    everything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}
    rule = {
        "subjects": [{"kind": "User", "user": {"name": DRIVER_USER}}],
        "resourceRules": [everything | {"clusterScope": True}],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
    }
    spec = {
        "matchingPrecedence": 2,
        "priorityLevelConfiguration": {"name": "exempt"},
        "rules": [rule],
    }
    return {"metadata": {"name": FLOW}, "spec": spec}


@contextmanager
def running() -> Iterator[Bed]:
    # The pool closes last: killing the processes is what ends its threads' waiting.
    with ThreadPoolExecutor() as pool, Processes() as processes:
        bed = Bed(processes)
        bed.start(pool)
        yield bed
