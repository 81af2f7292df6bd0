"""A project of the test's own, so that its members can leave and its inventory is exact."""

import base64
import secrets
from functools import cache

import yaml
from keystoneauth1 import session
from keystoneauth1.identity import v3

from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from tests.operations import services
from tests.operations.base import OperationsTest

MEMBER = ("member", "load-balancer_member")
PREFIXES = {"network": "/v2.0", "load-balancer": "/v2/lbaas", "image": "/v2"}


class Crash(BaseException):
    """Passes every handler, as a kill would."""


def call(user, service, method, path, body=None):
    """Call the cloud as one of the harness's users."""
    url = f"{user.session.get_endpoint(service_type=service)}{PREFIXES.get(service, '')}/{path}"
    response = user.session.request(url, method, json=body)
    return response.json() if response.content else None


def keystone(method, path, body=None):
    return call(services.User(services.session("admin")), "identity", method, path, body)


@cache
def role_ids():
    return {role["name"]: role["id"] for role in keystone("GET", "roles")["roles"]}


class TenantTest(OperationsTest):
    def setUp(self):
        super().setUp()
        self.admin = self.as_user("admin")
        self.project = self.new_project()
        self.namespace = names.namespace(self.project)
        self.members = []
        self.user = self.member()

    def new_project(self):
        return keystone("POST", "projects", {"project": {"name": self.unique("project")}})[
            "project"
        ]["id"]

    def member(self, roles=MEMBER, project=None):
        project, password = project or self.project, secrets.token_hex()
        body = {"user": {"name": self.unique("user"), "password": password}}
        user_id = keystone("POST", "users", body)["user"]["id"]
        url = self.urls["keystone"]
        auth = v3.Password(url, user_id=user_id, password=password, project_id=project)
        user = services.User(session.Session(auth))
        user.id = user_id
        for role in roles:
            self.grant(user, role, project)
        self.members.append(user)
        return user

    def grant(self, user, role, project=None):
        keystone(
            "PUT", f"projects/{project or self.project}/users/{user.id}/roles/{role_ids()[role]}"
        )

    def leave(self, user, successor):
        """Take the user's roles away. The successor deletes the test's clusters."""
        for role in MEMBER:
            keystone("DELETE", f"projects/{self.project}/users/{user.id}/roles/{role_ids()[role]}")
        self._owners = dict.fromkeys(self._owners, successor)

    def template(self, version="v1.33.5", **fields):
        return super().template(version, "admin", public=True, **fields)

    def make(self, service, path, noun, user=None, **fields):
        return call(user or self.user, service, "POST", path, {noun: fields})[noun]

    def credentials(self):
        """Return the application credentials of every user that the test has made."""
        return [
            credential
            for user in self.members
            for credential in keystone("GET", f"users/{user.id}/application_credentials")[
                "application_credentials"
            ]
        ]

    def secret(self, uuid):
        namespace, name = self.key(uuid)
        data = self.kube.get("Secret", namespace, names.cloud_secret(name))["data"]
        return {key: base64.b64decode(text).decode() for key, text in data.items()}

    def auth(self, uuid):
        """Return what the provider logs in with."""
        return yaml.safe_load(self.secret(uuid)["clouds.yaml"])["clouds"]["openstack"]["auth"]

    def log_in(self, auth):
        return session.Session(v3.ApplicationCredential(**auth))

    def delivered(self, uuid):
        """Return the text of everything that goes to the workload cluster."""
        return "".join(
            base64.b64decode(text).decode()
            for secret in self.kube.find("Secret", namespace=self.key(uuid)[0])
            if secret["type"] == "addons.cluster.x-k8s.io/resource-set"
            and secret["metadata"]["name"].startswith(self.key(uuid)[1])
            for text in secret["data"].values()
        )

    def servers(self):
        return self.cloud.inventory(self.project)["servers"]

    def everything(self):
        """Return all that the project has in the cloud, in Keystone and in its namespace."""
        found = {
            (kind, item["id"])
            for kind, items in self.cloud.inventory(self.project).items()
            for item in items
        }
        found |= {("credential", credential["id"]) for credential in self.credentials()}
        paths = {name: kind.path(self.namespace) for name, kind in KINDS.items()}
        paths[kinds.DEPLOYMENT.name] = f"/apis/apps/v1/namespaces/{self.namespace}/deployments"
        for kind, path in paths.items():
            items = self.kube.api.request("GET", path)["items"]
            found |= {(kind, item["metadata"]["name"], item["metadata"]["uid"]) for item in items}
        return found

    def assert_back_to(self, before):
        """Kubernetes collects owned objects a moment after their owner."""
        self.until(lambda: self.everything() == before, lambda: self.everything() ^ before)
