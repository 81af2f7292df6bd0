"""Magnum's API, conductor handlers and periodic jobs, in the test's process.

Only the message queue is missing. What the API sends becomes a Message, serialised as for the
queue, and the test decides when and in which thread a conductor handles it.
"""

import contextlib
import importlib
import json
import logging
import os
import threading
from functools import cache

import webob
from magnum import objects
from magnum.api import app
from magnum.common import config, context, exception, rpc, rpc_service
from magnum.objects.base import MagnumObjectSerializer
from magnum.service import periodic
from oslo_config import cfg
from oslo_log import log
from oslo_serialization import jsonutils
from oslo_service import loopingcall

from magnum_capi_driver.sandbox.rows import log_in

SERIALIZER = rpc.RequestContextSerializer(MagnumObjectSerializer())

session = cache(log_in)
_sent = threading.local()


class ApiError(Exception):
    """Magnum's API refused a request before any conductor saw it."""

    def __init__(self, code, text):
        super().__init__(f"{code}: {text}")
        self.code = code


class Message:
    """A request on its way to a conductor, with the API's snapshots of the rows."""

    def __init__(self, ctx, method, **arguments):
        self.method = method
        self.answer = None  # the API's, such as {"uuid": ...}
        entities = {key: SERIALIZER.serialize_entity(ctx, it) for key, it in arguments.items()}
        self._wire = jsonutils.dumps([SERIALIZER.serialize_context(ctx), entities])

    def __call__(self):
        """Handle it, and raise what the handler raises."""
        values, entities = json.loads(self._wire)
        ctx = SERIALIZER.deserialize_context(values)
        arguments = {key: SERIALIZER.deserialize_entity(ctx, it) for key, it in entities.items()}
        subject = "ca" if self.method.endswith("certificate") else self.method.split("_")[0]
        module = importlib.import_module(f"magnum.conductor.handlers.{subject}_conductor")
        getattr(module.Handler(), self.method)(ctx, **arguments)


class User:
    """Requests to the API. Each returns its Message, handled already unless `later` is set."""

    def __init__(self, session, later=False):
        self.session = session
        self._later = later

    @property
    def later(self):
        return User(self.session, later=True)

    def request(self, method, path, body=None):
        """Return the Message, or the API's answer if it sent none."""
        headers = {
            "X-Auth-Token": self.session.get_token(),
            "OpenStack-API-Version": "container-infra latest",
            "Accept": "application/json",
        }
        request = webob.Request.blank(f"/v1{path}", method=method, headers=headers)
        if body is not None:
            request.json, request.content_type = body, "application/json"
        _sent.message = None
        response = request.get_response(start())
        if response.status_int >= 400:
            raise ApiError(response.status_int, response.text)
        answer = response.json if response.body else None
        if not (message := _sent.message):
            return answer
        message.answer = answer
        if not self._later:
            message()
        return message

    def create(self, template, **fields):
        return self.request("POST", "/clusters", {"cluster_template_id": template, **fields})

    def upgrade(self, uuid, template, **fields):
        body = {"cluster_template": template, "max_batch_size": 1, **fields}
        return self.request("POST", f"/clusters/{uuid}/actions/upgrade", body)

    def resize(self, uuid, count, **fields):
        body = {"node_count": count, **fields}
        return self.request("POST", f"/clusters/{uuid}/actions/resize", body)

    def update(self, uuid, **fields):
        return self.request("PATCH", f"/clusters/{uuid}", _patch(fields))

    def delete(self, uuid):
        return self.request("DELETE", f"/clusters/{uuid}")

    def create_group(self, uuid, name, **fields):
        return self.request("POST", f"/clusters/{uuid}/nodegroups", {"name": name, **fields})

    def update_group(self, uuid, name, **fields):
        return self.request("PATCH", f"/clusters/{uuid}/nodegroups/{name}", _patch(fields))

    def delete_group(self, uuid, name):
        return self.request("DELETE", f"/clusters/{uuid}/nodegroups/{name}")

    def rotate_credential(self, uuid):
        return self.request("PATCH", f"/credentials/{uuid}")

    def rotate_ca(self, uuid):
        return self.request("PATCH", f"/certificates/{uuid}")


@cache
def start():
    """Configure this process as the sandbox's Magnum, and return its API."""
    log.register_options(cfg.CONF)
    config.parse_args(["magnum"], default_config_files=[os.environ["MAGNUM_CONFIG_FILE"]])
    config.set_config_defaults()
    logging.getLogger("magnum_capi_driver").setLevel(logging.DEBUG)
    rpc_service.API._call = rpc_service.API._cast = _intercept
    return app.load_app()


def admin_context():
    return context.make_admin_context(all_tenants=True)


def load(uuid, ctx=None):
    """Return the cluster's row, or None."""
    with contextlib.suppress(exception.ClusterNotFound):
        return objects.Cluster.get_by_uuid(ctx or admin_context(), uuid)


def status_poll(uuid):
    """Load the row now, as Magnum's status task does, and return the job that it would start."""
    cluster = load(uuid)
    if cluster and cluster.status.endswith("_IN_PROGRESS"):
        return _once(periodic.ClusterUpdateJob(cluster._context, cluster).update_status)
    return lambda: None


def health_poll(uuid, ctx=None):
    """The same for the health task. The jobs of one round share a context."""
    cluster = load(uuid, ctx)
    if cluster and cluster.status != "DELETE_COMPLETE":
        job = periodic.ClusterHealthUpdateJob(cluster._context, cluster)
        return _once(job.update_health_status)
    return lambda: None


def _once(job):
    def run():
        with contextlib.suppress(loopingcall.LoopingCallDone):
            job()

    return run


def _intercept(api, method, **arguments):
    _sent.message = Message(api._context, method, **arguments)


def _patch(fields):
    return [{"op": "replace", "path": f"/{key}", "value": value} for key, value in fields.items()]
