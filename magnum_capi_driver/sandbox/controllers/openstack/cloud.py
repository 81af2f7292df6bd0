"""Requests to the cloud, made with the credentials that an identityRef names."""

from typing import Any

import yaml
from keystoneauth1 import exceptions, session
from keystoneauth1.identity import v3

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.objects import omit, pick, secret_value
from magnum_capi_driver.sandbox.controllers.scope import Retry, Scope

USER_AGENT = "cluster-api-provider-openstack"
TIMEOUT_SECONDS = 60
NEUTRON = ("network", "/v2.0")
OCTAVIA = ("load-balancer", "/v2/lbaas")
NOVA = ("compute", "")
# The service and the path below its endpoint, by collection. All others are Neutron's.
SERVICES = {
    "images": ("image", "/v2"),
    "volumes": ("block-storage", ""),
    **dict.fromkeys(("flavors", "os-availability-zone", "os-server-groups", "servers"), NOVA),
    "lbaas": ("load-balancer", "/v2"),
    **dict.fromkeys(("listeners", "loadbalancers", "pools"), OCTAVIA),
}


class CloudError(Retry):
    """A service refused a request."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


def _key(path: str) -> str:
    """The name of a collection in a body: "pools/ID/members" holds "members"."""
    return path.removesuffix("/detail").rpartition("/")[2].removeprefix("os-").replace("-", "_")


class Cloud:
    def __init__(self, settings: Json, region: str | None) -> None:
        auth = dict(settings["auth"])
        auth["auth_url"] = auth["auth_url"].rstrip("/").removesuffix("/v3") + "/v3"
        method = v3.Password if "password" in auth else v3.ApplicationCredential
        self._auth = method(**auth)
        self._session = session.Session(self._auth, timeout=TIMEOUT_SECONDS, user_agent=USER_AGENT)
        self._where = {
            "region_name": region or settings.get("region_name"),
            "interface": settings.get("interface", "public"),
        }

    def endpoint(self, service: str) -> str:
        catalogue = self._auth.get_access(self._session).service_catalog
        return str(catalogue.url_for(service_type=service, **self._where)).rstrip("/")

    def request(self, method: str, path: str, body: Json | None = None, **query: Any) -> Json:
        service, prefix = SERVICES.get(path.partition("/")[0], NEUTRON)
        try:
            url = f"{self.endpoint(service)}{prefix}/{path}"
            headers = {"X-OpenStack-Nova-API-Version": "2.60"} if service == "compute" else {}
            response = self._session.request(
                url, method, json=body, params=query, headers=headers, raise_exc=False, log=False
            )
        except exceptions.ClientException as error:
            raise Retry(f"providerClient authentication err: {error}") from error
        if not response.ok:
            message = (
                f"Expected HTTP response code 2xx when accessing [{method} {url}], "
                f"but got {response.status_code} instead: {response.text.strip()}"
            )
            raise CloudError(message, response.status_code)
        return dict(response.json()) if response.content else {}

    def find(self, path: str, **query: Any) -> list[Json]:
        return list(self.request("GET", path, **query)[_key(path)])

    def get(self, path: str, id_: str) -> Json:
        answer = self.request("GET", f"{path}/{id_}")
        return dict(answer.get(_key(path)[:-1], answer))

    def create(self, path: str, **fields: Any) -> Json:
        key = _key(path)[:-1]
        given = {name: value for name, value in fields.items() if value is not None}
        return dict(self.request("POST", path, {key: given})[key])

    def ensure(self, path: str, name: str, **fields: Any) -> Json:
        """Find by name or else create, so that a second try makes no second resource."""
        found = self.find(path, name=name)
        return found[0] if found else self.create(path, name=name, **fields)

    def update(self, path: str, id_: str, **fields: Any) -> None:
        self.request("PUT", f"{path}/{id_}", {_key(path)[:-1]: fields})

    def delete(self, path: str, id_: str, **query: Any) -> None:
        try:
            self.request("DELETE", f"{path}/{id_}", **query)
        except CloudError as error:
            if error.code != 404:
                raise

    def delete_named(self, path: str, name: str) -> None:
        for resource in self.find(path, name=name):
            self.delete(path, resource["id"])

    def resolve(self, path: str, parameter: Json, **query: Any) -> Json:
        """The one resource that the provider's `{id: ...}` or `{filter: ...}` stands for."""
        if "id" in parameter:
            return self.get(path, parameter["id"])
        wanted = parameter["filter"]
        if unknown := omit(wanted, ("name", "cidr", "tags")):
            raise CloudError(f"the sandbox cannot filter by {', '.join(unknown)}")
        found = [
            resource
            for resource in self.find(path, **query)
            if pick(resource, omit(wanted, ["tags"])) == omit(wanted, ["tags"])
            and set(wanted.get("tags", [])) <= set(resource.get("tags", []))
        ]
        if len(found) != 1:
            raise CloudError(f"{len(found)} {_key(path)} match {wanted}, and exactly one must")
        return found[0]


class Logins:
    """Keeps a session for as long as the secret says the same."""

    def __init__(self) -> None:
        self._clouds: dict[tuple[bytes, str, str | None], Cloud] = {}

    def cloud(self, scope: Scope, identity: Json) -> Cloud:
        secret = scope.get("Secret", identity["name"])
        if secret is None:
            # Upstream only logs this: no condition tells.
            raise Retry(f'secrets "{identity["name"]}" not found')
        key = (secret_value(secret, "clouds.yaml"), identity["cloudName"], identity.get("region"))
        if key not in self._clouds:
            self._clouds[key] = Cloud(yaml.safe_load(key[0])["clouds"][key[1]], key[2])
        return self._clouds[key]
