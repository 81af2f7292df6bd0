from unittest import mock

import fixtures
from keystoneauth1 import exceptions
from magnum.common import exception

from magnum_capi_driver.operations import credentials
from tests.operations import services
from tests.operations.tenants import MEMBER, Crash, TenantTest, call, keystone

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl test"
OTHER_KEY = KEY.replace("OMqq", "OMqr")


class CredentialTest(TenantTest):
    def ids(self):
        return {credential["id"] for credential in self.credentials()}

    def assert_only_one_works(self, uuid, user):
        auth = self.auth(uuid)
        self.assertEqual({auth["application_credential_id"]}, self.ids())
        self.assertEqual(auth["application_credential_id"], self.record(uuid).credential.id)
        self.assertEqual(user.id, self.log_in(auth).get_user_id())

    def keypair(self, user, key=KEY):
        self.make("compute", "os-keypairs", "keypair", user, name="key", public_key=key)

    def test_an_admin_of_the_project_gives_its_cluster_only_plain_roles(self):
        boss = self.member((*MEMBER, "admin", "billing"))
        uuid = self.cluster(user=boss, wait=False)
        (credential,) = self.credentials()
        self.assertFalse(credential["unrestricted"])
        token = (login := self.log_in(self.auth(uuid))).auth.get_access(login)
        self.assertEqual({"reader", *MEMBER}, set(token.role_names))
        self.assertEqual(self.project, token.project_id)

    def test_a_restricted_login_is_told_so_and_leaves_nothing(self):
        path = f"users/{self.user.id}/application_credentials"
        made = self.make("identity", path, "application_credential", name="restricted")
        auth = {f"application_credential_{key}": made[key] for key in ("id", "secret")}
        robot = services.User(self.log_in({"auth_url": self.urls["keystone"], **auth}))
        before = self.everything()
        create = self.later_create(self.template(master_lb_enabled=False), robot)
        self.assertRaises(exception.MagnumException, create)
        row = self.row(create.answer["uuid"])
        self.assertEqual("CREATE_FAILED", row.status)
        self.assertIn("unrestricted application credential", row.status_reason)
        self.assertEqual(before, self.everything())

    def test_rotation_revokes_the_old_credential_only_once_the_new_one_is_delivered(self):
        uuid = self.cluster()
        old, servers, delivered = self.auth(uuid), self.servers(), self.delivered(uuid)
        controllers = self.controllers
        controllers.pause()
        self.user.rotate_credential(uuid)
        self.poll_until(uuid, lambda: self.delivered(uuid) != delivered, "the new secret")
        self.catch_up(uuid)
        self.poll(uuid)
        self.assertEqual(2, len(self.ids()))
        self.assertEqual("UPDATE_IN_PROGRESS", self.row(uuid).status)
        controllers.resume()
        self.settle(uuid)
        self.assert_only_one_works(uuid, self.user)
        self.assertRaises(exceptions.HttpError, self.log_in(old).get_token)
        self.assertEqual(servers, self.servers())

    def test_a_crash_at_each_step_of_a_rotation_leaves_a_working_credential_and_no_leak(self):
        uuid, colleague = self.cluster(), self.member()
        first = self.auth(uuid)
        # Before a credential exists, before it is checked, and between the secret and the record.
        for step in (
            "cloud.credentials.issue",
            "cloud.access.as_cluster",
            "operations.locked.commit",
        ):
            with mock.patch(f"magnum_capi_driver.{step}", side_effect=Crash):
                self.assertRaises(Crash, colleague.rotate_credential, uuid)
            self.poll(uuid)
            for auth in (first, self.auth(uuid)):
                self.assertEqual(self.project, self.log_in(auth).get_project_id())
        self.assertEqual(3, len(self.ids()))
        # The next request takes over what the last crash has left in the secret.
        self.user.upgrade(uuid, self.template())
        self.settle(uuid)
        self.assert_only_one_works(uuid, colleague)

    def test_a_login_from_before_the_lock_does_not_vouch_for_a_later_credential(self):
        uuid = self.cluster()
        earlier = credentials.try_out(*self.key(uuid), self.project)
        self.assertEqual(self.record(uuid).credential.id, earlier.credential_id)
        self.user.rotate_credential(uuid)
        later = self.record(uuid).credential.id
        keystone("DELETE", f"users/{self.user.id}/application_credentials/{later}")
        with mock.patch.object(credentials, "try_out", return_value=earlier):
            self.user.resize(uuid, 2)
        self.settle(uuid)
        self.assert_only_one_works(uuid, self.user)

    def test_a_cluster_outlives_its_creator(self):
        self.keypair(self.user)
        uuid, heir, last = self.cluster(keypair="key"), self.member(), self.member()
        # A credential that is down to the reader's role still logs in.
        self.grant(self.user, "reader")
        self.leave(self.user, heir)
        heir.upgrade(uuid, self.template("v1.34.1", image_id="ubuntu-2404-kube-v1.34.1"))
        self.settle(uuid)
        self.assert_only_one_works(uuid, heir)
        self.assertEqual(["key", "key"], [server["key_name"] for server in self.servers()])
        self.assertEqual(
            KEY, call(heir, "compute", "GET", "os-keypairs/key")["keypair"]["public_key"]
        )

        keystone("DELETE", f"users/{heir.id}")
        self._owners[uuid] = last
        last.delete(uuid)
        self.settle(uuid, "DELETE_COMPLETE")
        self.assert_back_to(set())
        self.assertRaises(exceptions.NotFound, call, last, "compute", "GET", "os-keypairs/key")

    def test_a_rotation_does_not_swap_the_nodes_key_for_a_namesake(self):
        self.keypair(self.user)
        uuid, colleague = self.cluster(keypair="key"), self.member()
        self.keypair(colleague, OTHER_KEY)
        error = self.assertRaises(exception.NotSupported, colleague.rotate_credential, uuid)
        self.assertIn("another key", str(error))
        self.assert_only_one_works(uuid, self.user)

    def test_an_admin_of_another_project_leaves_nothing_of_theirs(self):
        uuid, foreign = self.cluster(), self.new_project()
        admin, auth = self.member(("admin",), foreign), self.auth(uuid)
        admin.upgrade(uuid, self.template(labels={"server_group_policies": "soft-affinity"}))
        self.settle(uuid)
        self.assertRaises(services.ApiError, admin.rotate_credential, uuid)
        self.assertEqual(auth, self.auth(uuid))
        self.assert_only_one_works(uuid, self.user)
        groups = self.cloud.inventory(self.project)["server_groups"]
        self.assertEqual(["soft-affinity"] * 2, [group["policy"] for group in groups])
        self.assertEqual(
            [], [item for kind in self.cloud.inventory(foreign).values() for item in kind]
        )

        # Nor does the admin stand in for a creator who has left.
        heir = self.member()
        self.leave(self.user, heir)
        error = self.assertRaises(exception.NotSupported, admin.upgrade, uuid, self.template())
        self.assertIn("as a member", str(error))
        admin.delete(uuid)
        self.poll_until(uuid, lambda: "as a member" in self.row(uuid).status_reason, "the blocker")
        self.assertEqual({auth["application_credential_id"]}, self.ids())
        heir.delete(uuid)
        self.settle(uuid, "DELETE_COMPLETE")
        self.assert_back_to(set())

    def test_a_new_ca_reaches_a_cluster_without_replacing_nodes(self):
        uuid = self.cluster()
        servers, delivered = self.servers(), self.delivered(uuid)
        path = self.useFixture(fixtures.TempDir()).join("ca.pem")
        with open(path, "w") as file:
            file.write("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n")
        self.config("drivers", openstack_ca_file=path)
        self.user.upgrade(uuid, self.template())
        self.settle(uuid)
        self.assertIn("AAAA", self.secret(uuid)["cacert"])
        self.assertNotEqual(delivered, self.delivered(uuid))
        self.assertEqual(servers, self.servers())

    def test_a_delete_finishes_although_keystone_forbids_the_revocation(self):
        uuid = self.cluster()
        # A service user without the admin role gets Keystone's own 403.
        plain = self.member(project=self.new_project()).session.auth
        self.useFixture(
            fixtures.MockPatch("magnum_capi_driver.cloud.access._service_auth", return_value=plain)
        )
        self.user.delete(uuid)
        self.settle(uuid, "DELETE_COMPLETE")
        (left,) = self.ids()
        self.assert_back_to({("credential", left)})
        self.assertIn(f"magnum-{uuid}-* of user {self.user.id} are left behind", self.log.output)

    def test_a_lost_secret_is_restored_by_a_rotation(self):
        uuid = self.cluster()
        namespace, name = self.key(uuid)
        self.kube.api.request("DELETE", f"/api/v1/namespaces/{namespace}/secrets/{name}-cloud")
        self.assertIsNone(credentials.read(namespace, name).login)
        colleague = self.member()
        colleague.rotate_credential(uuid)
        self.settle(uuid)
        self.assert_only_one_works(uuid, colleague)
