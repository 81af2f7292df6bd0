"""What the tests of requests share: unusual things in the cloud, and what a refusal looks like."""

from keystoneauth1 import session as sessions
from keystoneauth1.identity import v3
from magnum.common import exception

from tests.operations import tenants
from tests.operations.base import OperationsTest
from tests.operations.services import User, session

NEXT = "v1.34.1"
PATCHED = "ubuntu-2404-kube-v1.33.5-patched"


def as_admin(service, method, path, body=None):
    return tenants.call(User(session("admin")), service, method, path, body)


class OutcomeTest(OperationsTest):
    def image(self, **properties):
        """Register an image that every project sees, and return it."""
        defaults = {"name": self.unique("image"), "os_distro": "ubuntu", "visibility": "public"}
        return as_admin("image", "POST", "images", defaults | properties)

    def flavor(self, **fields):
        body = {"name": self.unique("flavor"), "vcpus": 2, "ram": 4096, "disk": 40} | fields
        return as_admin("compute", "POST", "flavors", {"flavor": body})["flavor"]["name"]

    def user_with_quota(self, **limits):
        """Return a member of a new project, whose quota no other test feels."""
        body = {"project": {"name": self.unique("project"), "domain_id": "default"}}
        project = as_admin("identity", "POST", "projects", body)["project"]["id"]
        demo = self.user.session
        for role in tenants.MEMBER:
            path = f"projects/{project}/users/{demo.get_user_id()}/roles/{tenants.role_ids()[role]}"
            as_admin("identity", "PUT", path)
        self.cloud.set_quota(project, **limits)
        auth = v3.Token(demo.auth.auth_url, demo.get_token(), project_id=project)
        return User(sessions.Session(auth))

    def public_template(self, *arguments, **fields):
        return self.template(*arguments, cloud="admin", public=True, **fields)

    def state(self, uuid):
        """Return all that a refused upgrade must leave as it is."""
        cluster = self.kube.cluster(uuid)
        rows = [self.row(uuid), *self.groups(uuid).values()]
        columns = [
            {name: row[name] for name in row.fields if name != "cluster_template"} for row in rows
        ]
        return columns, cluster["spec"], cluster["metadata"]["annotations"]

    def assert_refused(self, printed, request, *arguments, **fields):
        """The CLI prints an error only up to its first dot."""
        error = self.assertRaises(exception.NotSupported, request, *arguments, **fields)
        self.assertIn(printed, str(error).partition(".")[0])

    def assert_upgrade_refused(self, printed, uuid, template, user=None, **fields):
        before = self.state(uuid)
        self.assert_refused(printed, (user or self.user).upgrade, uuid, template, **fields)
        self.assertEqual(before, self.state(uuid))

    def assert_not_applied(self, printed, uuid, request, *arguments, **fields):
        """Magnum marks these requests' refusals as failures, which the next poll must undo."""
        status, before = self.row(uuid).status, self.state(uuid)
        counts = {name: group.node_count for name, group in self.groups(uuid).items()}
        self.assertRaises(exception.NotSupported, request, uuid, *arguments, **fields)
        row = self.settle(uuid, status, through_failure=True)
        self.assertIn(printed, row.status_reason.partition("Last request not applied: ")[2])
        self.assertEqual(before[1:], self.state(uuid)[1:])
        groups = self.groups(uuid)
        self.assertEqual(counts, {name: groups[name].node_count for name in counts})

    def wait_for_reason(self, uuid, text):
        """Poll until the reason holds the text, and return the row."""
        self.poll_until(uuid, lambda: text in (self.row(uuid).status_reason or ""), repr(text))
        return self.row(uuid)

    def hold(self, prefix):
        rule = self.cloud.hold_servers(prefix)
        self.addCleanup(self.cloud.lift, rule)
        return rule
