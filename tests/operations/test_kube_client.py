import base64
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import fixtures
import psutil
from kubernetes.config import incluster_config

from magnum_capi_driver.kube import client, connection, errors, lock
from magnum_capi_driver.model import kinds
from magnum_capi_driver.model.errors import Unavailable
from tests.operations import front
from tests.operations.kube_base import KubeTest


class AnswersTest(KubeTest):
    def test_an_absent_object_differs_from_an_unknown_kind(self):
        self.assertIsNone(self.client.get(kinds.CLUSTER, self.namespace, "absent"))
        self.assertIsNone(self.client.get(kinds.CLUSTER, "absent", "absent"))
        self.assertIsNone(self.client.patch(kinds.CLUSTER, self.namespace, "absent", {}))
        self.assertFalse(self.client.delete(kinds.CLUSTER, self.namespace, "absent"))
        for unknown in (
            replace(kinds.CLUSTER, api_version="cluster.x-k8s.io/v9"),
            replace(kinds.SECRET, api_version="v9"),
        ):
            for request in (self.client.get, self.client.delete):
                self.assertRaises(errors.NotServed, request, unknown, self.namespace, "absent")

    def test_a_404_that_does_not_name_the_object_is_an_outage(self):
        self.front.fail("clusters", 404)
        self.assertRaises(Unavailable, self.client.get, kinds.CLUSTER, self.namespace, "any")

    def test_a_request_without_a_name_never_reaches_the_whole_collection(self):
        self.client.create(self.secret("a"))
        self.assertRaises(ValueError, self.client.delete, kinds.SECRET, self.namespace, "")
        self.assertEqual(1, len(self.client.list(kinds.SECRET, self.namespace)))

    def test_a_write_over_a_newer_or_a_deleted_object_conflicts(self):
        first = self.client.create(self.secret("a", "1"))
        self.assertRaises(errors.AlreadyExists, self.client.create, self.secret("a"))
        second = self.client.replace(first | {"data": {}})
        self.assertRaises(errors.Conflict, self.client.replace, first)
        self.assertTrue(self.client.delete(kinds.SECRET, self.namespace, "a"))
        self.assertRaises(errors.Conflict, self.client.replace, second)

    def test_a_dry_run_stores_nothing(self):
        self.client.create(self.secret("a"), dry_run=True)
        self.assertEqual([], self.client.list(kinds.SECRET, self.namespace))

    def test_an_unknown_field_is_rejected(self):
        error = self.assertRaises(
            errors.Rejected,
            self.client.create,
            {
                "apiVersion": kinds.LEASE.api_version,
                "kind": "Lease",
                "metadata": {"namespace": self.namespace, "name": "a"},
                "spec": {"pausd": True},
            },
        )
        self.assertIn("pausd", str(error))

    def test_a_rejected_secret_is_not_quoted(self):
        secret = self.secret("a", owner="hunter2 hunter2")
        error = self.assertRaises(errors.Rejected, self.client.create, secret)
        self.assertEqual("Invalid metadata.labels", str(error))

    def test_apply_keeps_every_character(self):
        text = "a\x00\x7f\x85\xa0\u2028\ufeff\uffff\N{GRINNING FACE}\\n\n: #"
        secret = self.secret("a") | {"data": {}, "stringData": {"value": text}}
        stored = self.client.apply(secret)["data"]["value"]
        self.assertEqual(text, base64.b64decode(stored).decode())

    def test_a_list_follows_its_pages(self):
        self.patch(client, "PAGE_SIZE", 2)
        for name in "abcde":
            self.client.create(self.secret(name, kept=str(name != "c")))
        found = self.client.list(kinds.SECRET, self.namespace, "kept=True", metadata_only=True)
        self.assertEqual(list("abde"), [secret["metadata"]["name"] for secret in found])
        self.assertEqual({"apiVersion", "kind", "metadata"}, set(found[0]))
        self.assertLess(0, self.front.count("continue="))


class OutageTest(KubeTest):
    def test_a_passing_failure_is_retried(self):
        for kind in (kinds.SECRET, kinds.LEASE):
            for outcome in (429, 500, 502, 503, 504, front.DROP):
                rule = self.front.fail("GET", outcome, times=client.ATTEMPTS - 1)
                self.assertIsNone(self.client.get(kind, self.namespace, "a"))
                self.assertEqual(client.ATTEMPTS - 1, rule.hits)

    def test_a_lasting_failure_ends_after_a_few_attempts(self):
        for kind in (kinds.SECRET, kinds.LEASE):
            for outcome in (401, 403, 429, 500, 503, front.DROP):
                self.front.recover()
                rule = self.front.fail("GET", outcome)
                self.assertRaises(Unavailable, self.client.get, kind, self.namespace, "a")
                self.assertEqual(1 if outcome == 403 else client.ATTEMPTS, rule.hits)

    def test_a_server_that_never_answers_is_given_up(self):
        self.config(request_timeout=0.3)
        self.front.fail("GET", front.HANG)
        for kind in (kinds.SECRET, kinds.LEASE):
            error = self.assertRaises(Unavailable, self.client.get, kind, self.namespace, "a")
            self.assertNotIn(front.LOOPBACK, str(error))

    def test_a_write_whose_answer_is_lost_lands_once(self):
        first = self.client.create(self.secret("a", "1"))
        self.front.fail("PUT", front.LOSE, times=1)
        self.assertRaises(errors.Conflict, self.client.replace, first | {"data": {"b": ""}})
        self.assertEqual({"b": ""}, self.client.get(kinds.SECRET, self.namespace, "a")["data"])

    def test_descriptors_and_temporary_files_stay_flat(self):
        folder = Path(self.useFixture(fixtures.TempDir()).path)
        self.patch(tempfile, "tempdir", str(folder))

        def work(rounds):
            for _ in range(rounds):
                self.front.fail("GET", front.DROP, times=1)
                with lock.hold(self.namespace, "a", "test", 0):
                    self.client.get(kinds.CLUSTER, self.namespace, "a")
            return psutil.Process().num_fds(), len(list(folder.iterdir()))

        descriptors, files = work(2)
        self.assertEqual(files, work(40)[1])
        self.until(lambda: psutil.Process().num_fds() <= descriptors + 8, "descriptors to close")


class KubeconfigTest(KubeTest):
    def setUp(self):
        super().setUp()
        for name in ("https_proxy", "no_proxy", "all_proxy"):
            self.environment(**{name: None, name.upper(): None})

    def environment(self, **variables):
        for name, value in variables.items():
            self.useFixture(fixtures.EnvironmentVariable(name, value))
        connection.CURRENT.forget()

    def assert_connects(self):
        """Each of these kinds goes through another library."""
        for kind in (kinds.SECRET, kinds.LEASE):
            self.assertEqual([], self.client.list(kind, self.namespace))

    def assert_does_not_connect(self):
        for kind in (kinds.SECRET, kinds.LEASE):
            error = self.assertRaises(Unavailable, self.client.list, kind, self.namespace)
        return str(error)

    def test_a_token(self):
        self.assert_connects()
        self.front.write_kubeconfig({"token": "another"})
        self.assertIn("credentials", self.assert_does_not_connect())

    def test_a_certificate_in_files_beside_the_kubeconfig(self):
        self.front.write_kubeconfig({"client-certificate": "front.crt", "client-key": "front.key"})
        self.assert_connects()

    def test_an_embedded_key_is_kept_private_and_survives_a_cleaned_temporary_folder(self):
        folder = Path(self.useFixture(fixtures.TempDir()).path)
        self.patch(tempfile, "tempdir", str(folder))
        self.front.write_kubeconfig(
            {
                "client-certificate-data": front.encoded(self.front.certificate),
                "client-key-data": front.encoded(self.front.key),
            }
        )
        self.assert_connects()
        self.assertEqual({0o600}, {path.stat().st_mode & 0o777 for path in folder.iterdir()})
        for path in folder.iterdir():
            path.unlink()
        self.assert_connects()

    def test_a_token_file_that_is_renewed(self):
        token = self.front.folder / "token"
        token.write_text(f"{self.front.token}\n")
        self.front.write_kubeconfig({"tokenFile": str(token)})
        self.assert_connects()
        self.front.token = "renewed"
        token.write_text("renewed\n")
        self.assert_connects()

    def test_a_token_from_a_program(self):
        version = "client.authentication.k8s.io/v1"
        answer = {
            "apiVersion": version,
            "kind": "ExecCredential",
            "status": {"token": "front-token"},
        }
        arguments = ["-S", "-c", f"import json; print(json.dumps({answer}))"]
        program = {"apiVersion": version, "command": sys.executable, "args": arguments}
        self.front.write_kubeconfig({"exec": program})
        self.assert_connects()

    def test_a_service_account_when_there_is_no_kubeconfig(self):
        token = self.front.folder / "token"
        token.write_text(self.front.token)
        self.patch(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
        self.patch(incluster_config, "SERVICE_CERT_FILENAME", str(self.front.certificate))
        self.config(kubeconfig=None)
        self.environment(
            HOME=str(self.front.folder),
            KUBECONFIG=None,
            KUBERNETES_SERVICE_HOST=front.LOOPBACK,
            KUBERNETES_SERVICE_PORT=str(self.front.port),
        )
        self.assert_connects()
        self.assertEqual(2, self.front.count("GET"))

    def test_the_kubeconfigs_authority_wins_over_the_environments(self):
        other = self.front.folder / "other.crt"
        front.write_certificate(other, self.front.folder / "other.key")
        self.environment(REQUESTS_CA_BUNDLE=str(other))
        self.assert_connects()
        self.environment(REQUESTS_CA_BUNDLE=str(self.front.certificate))
        user = {"token": self.front.token}
        self.front.write_kubeconfig(user, {"certificate-authority": str(other)})
        self.assert_does_not_connect()
        self.front.write_kubeconfig(user, {"insecure-skip-tls-verify": False})
        self.assert_connects()

    def test_the_servers_name_is_verified(self):
        cluster = {"certificate-authority": "front.crt", "tls-server-name": "kubernetes"}
        self.front.write_kubeconfig({"token": self.front.token}, cluster)
        self.assert_connects()
        self.front.write_kubeconfig({"token": self.front.token}, cluster | {"tls-server-name": "b"})
        self.assert_does_not_connect()

    def test_https_proxy_and_no_proxy(self):
        proxy = self.useFixture(front.Proxy(self.front))
        self.environment(HTTPS_PROXY=f"http://me:p%40ss@{proxy.address}")
        self.assert_connects()
        self.assertEqual([f"Basic {base64.b64encode(b'me:p@ss').decode()}"] * 2, proxy.tunnels)
        for exception in (front.LOOPBACK, "example.org, 127.0.0.0/8", "*"):
            self.environment(NO_PROXY=exception)
            self.assert_connects()
        self.assertEqual(2, len(proxy.tunnels))

    def test_a_proxy_in_the_kubeconfig(self):
        proxy = self.useFixture(front.Proxy(self.front))
        cluster = {"certificate-authority": "front.crt", "proxy-url": f"http://{proxy.address}"}
        self.front.write_kubeconfig({"token": self.front.token}, cluster)
        self.assert_connects()
        self.assertEqual([None, None], proxy.tunnels)

    def test_a_bad_kubeconfig_names_the_option_and_none_of_its_content(self):
        good = shutil.copy(self.front.kubeconfig, self.front.folder / "good")
        for text in ("", "hunter2", "token: [hunter2", "clusters: hunter2", "users: [hunter2]"):
            self.front.kubeconfig.write_text(text)
            self.assertIn("[capi_topology]", self.assert_does_not_connect())
        os.remove(self.front.kubeconfig)
        self.assertIn("[capi_topology]", self.assert_does_not_connect())
        self.assertNotIn("hunter2", self.log.output)
        shutil.copy(good, self.front.kubeconfig)
        self.assert_connects()
