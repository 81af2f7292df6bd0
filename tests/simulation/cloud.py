"""The little of OpenStack that the driver calls, behind its real look-ups."""

import uuid
from types import SimpleNamespace

from keystoneauth1 import access, exceptions
from keystoneauth1.identity import v3

PROJECT, USER = "a" * 32, "b" * 32
URL = "http://cloud.invalid"
FLAVORS = {"medium": 2, "large": 4}
IMAGES = ("v1.33.5", "v1.33.6", "v1.34.1")  # each is named for its version
TOKEN = {
    "token": {
        "methods": ["password"],
        "expires_at": "2999-01-01T00:00:00Z",
        "user": {"id": USER},
        "project": {"id": PROJECT},
        "roles": [{"id": "member", "name": "member"}],
        "catalog": [
            {
                "type": type_,
                "endpoints": [
                    {"interface": interface, "region_id": "one", "region": "one", "url": URL}
                    for interface in ("public", "internal")
                ],
            }
            for type_ in ("identity", "compute", "image", "network", "load-balancer")
        ],
    }
}


def id_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def _flavor(name, cores):
    sizes = {"vcpus": cores, "ram": 2048 * cores, "disk": 40, "swap": 0}
    extensions = {"OS-FLV-EXT-DATA:ephemeral": 0, "OS-FLV-DISABLED:disabled": False}
    return {"id": id_of(name), "name": name, **sizes, **extensions}


def _image(name):
    properties = {"os_distro": "ubuntu", "kube_version": name, "min_disk": 0, "min_ram": 0}
    return {"id": id_of(name), "name": name, "status": "active", **properties}


_CATALOGUE = {
    "flavors": [_flavor(*each) for each in FLAVORS.items()],
    "images": [_image(name) for name in IMAGES],
    "networks": [{"id": id_of("public"), "name": "public"}],
    "providers": [{"name": "amphora"}],
    "loadbalancers": [],
    "security_groups": [],
    "floatingips": [],
}


class Cloud:
    def __init__(self, other=None):
        self.made = {
            kind: dict(other.made[kind]) if other else {}
            for kind in ("server_groups", "application_credentials")
        }
        self.count = other.count if other else 0

    def log_in(self, plugin):
        if isinstance(plugin, v3.ApplicationCredential):
            credential = plugin.auth_methods[0].application_credential_id
            if credential not in self.made["application_credentials"]:
                raise exceptions.Unauthorized
        return access.create(body=TOKEN, auth_token="token")

    def request(self, url, method, json=None, **_):
        answer = self._answer(method, url, json)
        return SimpleNamespace(json=lambda: answer)

    def _answer(self, method, path, json):
        words = [word.removeprefix("os-").replace("-", "_") for word in path.split("/")]
        kind = next((word for word in words if word in self.made or word in _CATALOGUE), None)
        last = path.rpartition("/")[2]
        if kind is None:
            raise exceptions.Forbidden  # the driver then skips the check
        if method == "POST":
            self.count += 1
            extra = {"id": id_of(str(self.count)), "project_id": PROJECT, "secret": "secret"}
            made = self.made[kind][extra["id"]] = json[kind[:-1]] | extra
            return {kind[:-1]: made}
        if method == "DELETE":
            self.made[kind].pop(last, None)
            return {}
        found = list(self.made[kind].values()) if kind in self.made else _CATALOGUE[kind]
        return next((each for each in found if each.get("id") == last), {kind: found})
