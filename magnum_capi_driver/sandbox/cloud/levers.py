"""The routes by which tests disturb and inspect the cloud. `control` is their client."""

import re

from . import errors, octavia, quotas
from .api import Api, Call
from .errors import Refusal
from .store import Item

api = Api("/control", ("",), errors.keystone)


def refuse_if_asked(call: Call, method: str, path: str) -> None:
    for rule in call.cloud.rules.where(action="refuse"):
        if (
            rule["method"] == method
            and re.search(rule["path"], path)
            and rule["project_id"] in (None, call.caller.project_id)
            and rule["times"] != 0
        ):
            if rule["times"]:
                rule["times"] -= 1
            raise Refusal(rule["status"], "The cloud was told to refuse this call.")


def _of_project(call: Call, items: list[Item]) -> list[Item]:
    wanted = call.query.get("project_id")
    return [item for item in items if wanted in (None, item.get("project_id"))]


@api.route("POST", "/rules", 201, anonymous=True)
def add_rule(call: Call) -> Item:
    return call.cloud.rules.add(call.body)


@api.route("DELETE", "/rules/<id>", 204, anonymous=True)
def lift_rule(call: Call, id: str) -> None:
    call.cloud.rules.remove(id=id)
    for server in call.cloud["servers"].where(held_by=id, status="BUILD"):
        server["status"] = "ACTIVE"
    for balancer in list(call.cloud["loadbalancers"].values()):
        if balancer.get("held_by") == id:
            octavia.remove(call.cloud, balancer)


@api.route("POST", "/servers/<id>/kill", 204, anonymous=True)
def kill_server(call: Call, id: str) -> None:
    call.cloud["servers"][id]["status"] = "SHUTOFF"
    call.cloud.record_outage(id)


@api.route("GET", "/outages", anonymous=True)
def outages(call: Call) -> list[str]:
    """Wait until more than `after` servers were killed or deleted, and return the further ids."""
    after = int(call.query["after"])
    call.cloud.lock.wait_for(lambda: len(call.cloud.outages) > after)
    return call.cloud.outages[after:]


@api.route("PUT", "/quotas/<project_id>", 204, anonymous=True)
def set_quota(call: Call, project_id: str) -> None:
    if unknown := call.body.keys() - quotas.QUOTAS.keys():
        raise Refusal(400, f"No such quota: {sorted(unknown)}")
    call.cloud.quotas[project_id].update(call.body)


@api.route("GET", "/inventory", anonymous=True)
def inventory(call: Call) -> Item:
    kinds = {quota.kind for quota in quotas.QUOTAS.values()}
    kinds |= {"images", "flavors", "listeners", "pools", "members", "healthmonitors"}
    found = {
        kind: _of_project(call, list(call.cloud[kind].values()))
        for kind in call.query.getlist("kind") or sorted(kinds)
    }
    if fields := call.query.getlist("field"):
        for kind, items in found.items():
            found[kind] = [{key: item[key] for key in fields if key in item} for item in items]
    return found


@api.route("GET", "/requests", anonymous=True)
def requests(call: Call) -> list[Item]:
    return _of_project(call, call.cloud.requests)


@api.route("GET", "/attachments/<address>", anonymous=True)
def attachments(call: Call, address: str) -> list[Item]:
    return call.cloud.attachments.get(address, [])
