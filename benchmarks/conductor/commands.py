"""Each command does what magnum-api or the timer would, and times only the conductor's part."""

import functools
import gc
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

from cryptography.hazmat.primitives.asymmetric import rsa
from keystoneauth1 import session
from keystoneauth1.identity import v3
from magnum import objects
from magnum.common import context
from magnum.common.x509 import operations as x509
from magnum.conductor.handlers import cluster_conductor, nodegroup_conductor
from magnum.service import periodic
from oslo_config import cfg
from oslo_service import loopingcall
from oslo_utils import uuidutils

from benchmarks.conductor.meter import Meter

Json = dict[str, Any]
FLAVOR = "m1.medium"


class Job(loopingcall.FixedIntervalLoopingCall):
    """Magnum starts one of these for each cluster and forgets it. A round ends with the last."""

    started: list[Any] = []
    under_way = threading.Event()

    def start(self, *arguments: Any, **options: Any) -> Any:
        done = super().start(*arguments, **options)
        self.started.append(done)
        self.under_way.set()
        return done


class Commands:
    def __init__(self, driver: str, credentials: Json) -> None:
        self._driver = driver
        self._credentials = credentials
        self._meter = Meter()
        self._handler = cluster_conductor.Handler()
        self._tasks = periodic.MagnumPeriodicTasks(cfg.CONF)
        self._since = self._meter.counters()
        periodic.loopingcall = SimpleNamespace(
            FixedIntervalLoopingCall=Job, LoopingCallDone=loopingcall.LoopingCallDone
        )
        # Magnum's search for primes takes a random time, often more than a driver's whole work.
        x509.rsa = SimpleNamespace(
            RSAPrivateKey=rsa.RSAPrivateKey,
            generate_private_key=functools.cache(rsa.generate_private_key),
        )

    def mark(self) -> None:
        """Begin to count. The next round includes what watch threads do until then."""
        # Or one case's garbage would now and then cost the next 70 ms.
        gc.collect()
        self._meter.wait_until_idle()
        self._since = self._meter.counters()

    def gauges(self) -> Json:
        # Each of Magnum's jobs has a thread, which ends a second after the job is collected.
        gc.collect()
        time.sleep(2)
        self._meter.wait_until_idle()
        return self._meter.gauges()

    def round(self, task: str) -> Json:
        self._meter.wait_until_idle()
        return self._time(lambda: self._round(task), self._since)

    def poll(self, task: str, uuids: list[str]) -> Json:
        """Run the task's job for some clusters only."""
        admin = context.make_admin_context(all_tenants=True)
        rows = [objects.Cluster.get_by_uuid(admin, uuid) for uuid in uuids]

        def run() -> None:
            for row in rows:
                if task == "status":
                    job = periodic.ClusterUpdateJob(admin, row).update_status
                else:
                    job = periodic.ClusterHealthUpdateJob(admin, row).update_health_status
                Job(job).start(1)
            self._wait_for_jobs()

        self._meter.wait_until_idle()
        return self._time(run)

    def template(self, version: str) -> str:
        user = self._user()
        template = objects.ClusterTemplate(
            user,
            name=f"{self._driver}-{version}",
            project_id=user.project_id,
            user_id=user.user_id,
            driver=self._driver,
            coe="kubernetes",
            server_type="vm",
            cluster_distro="ubuntu",
            image_id=f"ubuntu-2404-kube-{version}",
            flavor_id=FLAVOR,
            master_flavor_id=FLAVOR,
            external_network_id="public",
            dns_nameserver="192.0.2.53",
            network_driver="calico",
            master_lb_enabled=True,
            # The default /24 has too few addresses for 500 nodes.
            labels={"kube_tag": version, "fixed_subnet_cidr": "10.0.0.0/22"},
        )
        template.create()
        return str(template.uuid)

    def create(self, template: str, masters: int, workers: int, uuid: str | None = None) -> Json:
        user = self._user()
        cluster = objects.Cluster(
            user,
            uuid=uuid or uuidutils.generate_uuid(),
            name="bench",
            project_id=user.project_id,
            user_id=user.user_id,
            cluster_template_id=template,
            labels=objects.ClusterTemplate.get_by_uuid(user, template).labels,
            flavor_id=FLAVOR,
            master_flavor_id=FLAVOR,
            master_lb_enabled=True,
            floating_ip_enabled=True,
            create_timeout=60,
        )
        used = self._time(lambda: self._handler.cluster_create(user, cluster, masters, workers, 60))
        return used | {"uuid": cluster.uuid}

    def add_groups(self, uuid: str, template: str, sizes: list[int], rows_only: bool) -> None:
        user = self._user()
        source = objects.ClusterTemplate.get_by_uuid(user, template)
        for number, size in enumerate(sizes):
            group = objects.NodeGroup(
                user,
                cluster_id=uuid,
                project_id=user.project_id,
                name=f"group-{number:02}",
                role="worker",
                labels=source.labels,
                flavor_id=FLAVOR,
                image_id=source.image_id,
                node_count=size,
                min_node_count=0,
                is_default=False,
            )
            if rows_only:
                group.status = "CREATE_IN_PROGRESS"
                group.create()
            else:
                cluster = objects.Cluster.get_by_uuid(user, uuid)
                nodegroup_conductor.Handler().nodegroup_create(user, cluster, group)

    def upgrade(self, uuid: str, template: str) -> Json:
        user = self._user()
        cluster = objects.Cluster.get_by_uuid(user, uuid)
        target = objects.ClusterTemplate.get_by_uuid(user, template)
        group = cluster.default_ng_worker
        return self._time(lambda: self._handler.cluster_upgrade(user, cluster, target, 1, group))

    def resize(self, uuid: str, during: str | None = None) -> Json:
        """Add a worker, if wanted just as a round of that task has started its first job."""
        user = self._user()
        cluster = objects.Cluster.get_by_uuid(user, uuid)
        group = cluster.default_ng_worker

        def run() -> None:
            self._handler.cluster_resize(user, cluster, group.node_count + 1, [], group)

        if not during:
            return self._time(run)
        Job.under_way.clear()
        with ThreadPoolExecutor() as pool:
            timer = pool.submit(self._time, lambda: self._round(during))
            Job.under_way.wait()
            return self._time(run) | {"round_s": timer.result()["wall_s"]}

    def log_in(self) -> None:
        self._user()

    def _round(self, task: str) -> None:
        tasks = {
            "status": self._tasks.sync_cluster_status,
            "health": self._tasks.sync_cluster_health_status,
        }
        tasks[task](None)
        self._wait_for_jobs()

    def _wait_for_jobs(self) -> None:
        if not Job.started:
            raise RuntimeError("Magnum found no cluster to poll")
        while Job.started:
            Job.started.pop().wait()

    def _time(self, work: Callable[[], object], since: Json | None = None) -> Json:
        before = since or self._meter.counters()
        start = time.perf_counter()
        work()
        wall = time.perf_counter() - start
        used = {name: value - before[name] for name, value in self._meter.counters().items()}
        if self._meter.problems:
            raise RuntimeError(f"the driver met a problem: {self._meter.problems[0]}")
        return used | {"wall_s": wall, "rss_mib": self._meter.gauges()["rss_mib"]}

    def _user(self) -> context.RequestContext:
        """Return a new context like those that arrive from magnum-api."""
        access = self._access
        return context.make_context(
            auth_token=access.auth_token,
            auth_token_info=access._data,
            auth_url=self._credentials["auth_url"],
            user_name=access.username,
            user_id=access.user_id,
            user_domain_id=access.user_domain_id,
            project_name=access.project_name,
            project_id=access.project_id,
            roles=access.role_names,
            is_admin=False,
        )

    @functools.cached_property
    def _access(self) -> Any:
        return v3.Password(**self._credentials).get_access(session.Session())
