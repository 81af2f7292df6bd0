"""Magnum and the driver, wired to the models, and states from which a schedule can start."""

import logging
import warnings
from pathlib import Path
from types import SimpleNamespace

from keystoneauth1.identity import BaseIdentityPlugin
from keystoneauth1.session import Session
from magnum import objects
from magnum.common import cert_manager, config, context
from magnum.common.x509 import operations as x509
from magnum.conductor import utils as conductor_utils
from magnum.conductor.handlers.common import cert_manager as handler_certificates
from magnum.db.sqlalchemy import models
from oslo_db.sqlalchemy import enginefacade

from magnum_capi_driver.kube import connection
from magnum_capi_driver.model import kinds, names, record
from magnum_capi_driver.operations import failed_poll, observe
from magnum_capi_driver.store import certificates
from tests.simulation import cloud, scheduler
from tests.simulation.api_server import ApiServer
from tests.simulation.scheduler import SCHEDULER

CLUSTER = cloud.id_of("cluster")
# Each is an image and a flavor.
TEMPLATES = {
    "first": ("v1.33.5", "medium"),
    "larger": ("v1.33.5", "large"),
    "patch": ("v1.33.6", "medium"),
    "minor": ("v1.34.1", "large"),
}
_CONFIG = str(Path(__file__).with_name("magnum.conf"))


class World:
    """There is one, because Magnum's configuration and database are global."""

    def install(self):
        warnings.simplefilter("ignore")
        logging.disable()
        config.parse_args(["magnum"], default_config_files=[_CONFIG])
        self.api, self.cloud = ApiServer(), cloud.Cloud()
        self.cached = None
        scheduler.install()
        connection.CURRENT = SimpleNamespace(get=lambda: self.api)
        observe.CACHE = SimpleNamespace(get=lambda: SimpleNamespace(get=self.cached))
        Session.request = lambda _, *arguments, **more: self.cloud.request(*arguments, **more)
        BaseIdentityPlugin.get_access = lambda plugin, _: self.cloud.log_in(plugin)
        failed_poll.start = lambda: None
        conductor_utils.notify_about_cluster_operation = lambda *_: None
        handler_certificates.generate_certificates_to_cluster = _reusing_one_key()
        engine = enginefacade.writer.get_engine()
        models.Base.metadata.create_all(engine)
        self.database = engine.raw_connection().driver_connection
        self.context = context.make_context(
            auth_token="token",
            auth_token_info=cloud.TOKEN,
            user_id=cloud.USER,
            project_id=cloud.PROJECT,
            is_admin=False,
        )
        for name, (image, flavor) in TEMPLATES.items():
            self._template(name, image, flavor)
        # Templates never change, and Magnum's query for one costs more than a whole request.
        templates = {each.uuid: each for each in objects.ClusterTemplate.list(self.context)}
        objects.ClusterTemplate.get_by_uuid = lambda _, uuid: templates[uuid]

    def save(self):
        tables = {name: self.rows(name) for name in ("cluster", "nodegroup", "x509keypair")}
        return tables, ApiServer(self.api), cloud.Cloud(self.cloud), SCHEDULER.now

    def restore(self, saved):
        tables, api, made, SCHEDULER.now = saved
        for name, rows in tables.items():
            self.database.execute(f"DELETE FROM {name}")
            for values in (tuple(vars(row).values()) for row in rows):
                marks = ",".join("?" * len(values))
                self.database.execute(f"INSERT INTO {name} VALUES ({marks})", values)
        self.database.commit()
        self.api, self.cloud = ApiServer(api), cloud.Cloud(made)

    def rows(self, table):
        cursor = self.database.execute(f"SELECT * FROM {table}")
        columns = [column[0] for column in cursor.description]
        return [SimpleNamespace(**dict(zip(columns, row, strict=True))) for row in cursor]

    def status(self):
        row = self.database.execute("SELECT status FROM cluster").fetchone()
        return row and row[0]

    def record(self):
        return record_of(next(iter(self.api.of(kinds.CLUSTER).values()), None))

    def _template(self, name, image, flavor):
        objects.ClusterTemplate(
            self.context,
            uuid=cloud.id_of(name),
            name=name,
            project_id=cloud.PROJECT,
            user_id=cloud.USER,
            driver=names.ENTRY_POINT,
            server_type="vm",
            cluster_distro="ubuntu",
            coe="kubernetes",
            image_id=image,
            flavor_id=flavor,
            master_flavor_id=flavor,
            external_network_id="public",
            network_driver="calico",
            master_lb_enabled=True,
            labels={"kube_tag": image},
        ).create()


def record_of(cluster):
    return cluster and record.decode(cluster["metadata"]["annotations"][names.RECORD_ANNOTATION])


def _reusing_one_key():
    made = x509.generate_ca_certificate("authority", encryption_password="password")

    def generate(cluster, context):
        for field in certificates.ALL:
            cluster[field] = cert_manager.get_backend().CertManager.store_cert(
                made["certificate"],
                made["private_key"],
                private_key_passphrase="password",
                context=context,
            )

    return generate


WORLD = World()
