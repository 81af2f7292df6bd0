"""Calls as they go over the wire, to a server that gives scripted answers."""

import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fixtures
import magnum.conf
import testtools
from keystoneauth1 import access as tokens
from keystoneauth1 import fixture
from keystoneauth1.identity.access import AccessInfoPlugin
from oslo_config import fixture as config

from magnum_capi_driver.cloud import access, credentials, lookups, remains, server_groups, survey
from magnum_capi_driver.cloud.access import CINDER, GLANCE, NEUTRON, NOVA, OCTAVIA
from magnum_capi_driver.cloud.login import parse
from magnum_capi_driver.cloud.service import Denied
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.inventory import Query

SILENCE = None


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((f"{self.command} {self.path}", self.headers))
        scripted = self.server.answers.pop(0)
        if scripted is SILENCE:
            self.server.ended.wait()
            return
        status, body = scripted if isinstance(scripted, tuple) else (200, scripted)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Set-Cookie", "session=mine")
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def log_message(self, *arguments):
        pass


class WireTest(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.config = self.useFixture(config.Config(magnum.conf.CONF)).config
        self.useFixture(fixtures.EnvironmentVariable("no_proxy", "127.0.0.1"))
        self.useFixture(fixtures.MockPatch("keystoneauth1.session.time.sleep"))
        self.server = server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.seen, server.answers, server.ended = [], [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for cleanup in (server.server_close, server.shutdown, server.ended.set):
            self.addCleanup(cleanup)
        self.url = f"http://127.0.0.1:{server.server_port}"

    def access(self, *answers, token_project="project"):
        self.server.answers += answers
        token = fixture.V3Token(project_id=token_project)
        paths = {"identity": "", "compute": "/v2.1", "volumev3": "/v3/project", "network": "/"}
        for type, path in {**paths, "image": "", "load-balancer": ""}.items():
            service = token.add_service(type)
            for region in ("one", "two"):
                service.add_standard_endpoints(
                    public=f"{self.url}/public/{region}{path}",
                    internal=f"{self.url}/internal/{region}{path}",
                    region=region,
                )
        return access.Access(AccessInfoPlugin(tokens.create(body=token, auth_token="t")), "project")

    @property
    def calls(self):
        return [call for call, _ in self.server.seen]


class EndpointTest(WireTest):
    def test_the_catalogue_is_enough_to_find_each_version(self):
        found = [self.access().service(api).url for api in (NOVA, CINDER, NEUTRON, GLANCE)]
        paths = ["v2.1", "v3/project", "v2.0", "v2"]
        self.assertEqual([f"{self.url}/public/one/{path}" for path in paths], found)
        self.assertEqual([], self.calls)

    def test_clusters_get_public_endpoints_while_magnum_uses_internal_ones(self):
        self.config(group="nova_client", endpoint_type="internalURL", region_name="two")
        self.assertEqual(f"{self.url}/internal/two/v2.1", self.access().service(NOVA).url)
        login = credentials.login(self.access(), "id", "secret")
        self.assertEqual(
            (f"{self.url}/public/two/v3", "public", "two"),
            (login.auth_url, login.interface, login.region),
        )

    def test_a_region_without_the_service_names_the_options(self):
        self.config(group="glance_client", region_name="three")
        self.assertIn(
            "[glance_client]", str(self.assertRaises(Refusal, self.access().service, GLANCE))
        )

    def test_a_services_own_ca_is_used(self):
        self.config(group="octavia_client", ca_file="/etc/octavia.pem")
        self.assertEqual("/etc/octavia.pem", self.access().service(OCTAVIA).options["verify"])
        self.assertNotIn("verify", self.access().service(NOVA).options)


class CallTest(WireTest):
    def test_lists_follow_each_services_links_on_our_own_endpoint(self):
        link = {"rel": "next", "href": "http://proxied.invalid/v2.0/ports?marker=a"}
        cloud = self.access(
            {"ports": [1], "ports_links": [link]},
            {"ports": [2], "ports_links": [{**link, "rel": "previous"}]},
            {"images": [3], "next": "/v2/images?marker=b"},
            {"images": [4]},
        )
        self.assertEqual([1, 2], cloud.service(NEUTRON).list("ports", "ports", name="x"))
        self.assertEqual([3, 4], cloud.service(GLANCE).list("images", "images"))
        self.assertEqual("GET /public/one/v2.0/ports?name=x&marker=a", self.calls[1])
        self.assertEqual("GET /public/one/v2/images?marker=b", self.calls[3])

    def test_server_groups_are_paged_by_offset_and_matched_on_the_project(self):
        foreign = [{"id": n, "name": "c-1-x", "project_id": "other"} for n in range(1000)]
        ours = [{"id": name, "name": name, "project_id": "project"} for name in ("c-1-x", "c-12-x")]
        cloud = self.access(
            {"server_groups": foreign}, {"server_groups": ours}, token_project="svc"
        )
        self.assertEqual({"c-1-x": "c-1-x"}, server_groups.find(cloud, "c-1"))
        self.assertIn("offset=1000&all_projects=True", self.calls[1])

    def test_a_read_is_retried_once_and_a_create_never(self):
        nova = self.access((503, {}), {"a": 1}, (429, {}), (502, {}), (503, {})).service(NOVA)
        self.assertEqual({"a": 1}, nova.get("limits"))
        self.assertRaises(Unavailable, nova.get, "limits")
        self.assertRaises(Unavailable, nova.post, "os-server-groups", {})
        self.assertEqual(5, len(self.calls))

    def test_a_silent_service_is_an_outage(self):
        self.config(group="capi_topology", request_timeout=0.1)
        self.assertRaises(Unavailable, self.access(SILENCE, SILENCE).service(NOVA).find, "limits")

    def test_a_page_that_is_not_json_is_an_outage(self):
        self.assertRaises(Unavailable, self.access(b"<html>").service(NOVA).get, "limits")

    def test_only_404_means_absent(self):
        neutron = self.access((404, {}), (404, {}), (403, {}), (500, {})).service(NEUTRON)
        self.assertIsNone(neutron.find("ports/1"))
        self.assertIsNone(neutron.delete("ports/1"))
        self.assertRaises(Denied, neutron.find, "ports/1")
        self.assertRaises(Unavailable, neutron.delete, "ports/1")

    def test_a_refusal_carries_the_services_words(self):
        body = {"NeutronError": {"type": "OverQuota", "message": "Quota exceeded", "detail": ""}}
        error = self.assertRaises(Denied, self.access((409, body)).service(NEUTRON).get, "ports")
        self.assertIn("Quota exceeded", error.summary)

    def test_no_cookie_passes_from_one_user_to_the_next(self):
        for _ in range(2):
            self.access({}).service(NOVA).get("limits")
        self.assertIsNone(self.server.seen[1][1]["Cookie"])

    def test_bodies_stay_out_of_the_debug_log(self):
        log = self.useFixture(fixtures.FakeLogger(level=logging.DEBUG))
        self.access({"secret": "hunter2"}).service(NOVA).post("things", {})
        self.assertIn("/things", log.output)
        self.assertNotIn("hunter2", log.output)

    def test_a_check_that_fails_or_is_forbidden_is_skipped(self):
        cloud = self.access((403, {}), (500, {}))
        self.assertEqual({}, survey.survey(cloud, Query()).quotas)

    def test_an_ignored_filter_releases_no_address_of_the_user(self):
        fields = dict.fromkeys(["id", "floating_ip_address", "floating_network_id", "port_id"], "x")
        cloud = self.access({"floatingips": [fields | {"description": "web"}]})
        self.assertEqual([], remains.api_address(cloud, "1"))

    def test_a_load_balancer_that_octavia_is_working_on_is_waited_for(self):
        found = [
            {"id": status, "provisioning_status": status, "description": text}
            for status, text in [
                ("PENDING_DELETE", "Kubernetes external service a/b from cluster 1"),
                ("ERROR", "Kubernetes Ingress a in namespace b from cluster 1, version: 7"),
                ("DELETED", "Kubernetes external service a/c from cluster 1"),
                ("ACTIVE", "Kubernetes external service a/b from cluster 12"),
                ("ACTIVE", None),
            ]
        ]
        left = remains.load_balancers(self.access({"loadbalancers": found}), "1")
        self.assertEqual([False, True], [bool(each.remove) for each in left])


class LoginTest(WireTest):
    def test_the_files_hold_all_of_it_and_its_text_no_secret(self):
        ca = self.useFixture(fixtures.TempDir()).join("ca.pem")
        plain = credentials.login(self.access(), "0123", "-no: {yaml")
        self.config(group="drivers", openstack_ca_file=ca)
        self.assertRaises(Unavailable, credentials.login, self.access(), "0123", "secret")
        with open(ca, "w") as file:
            file.write("PEM")
        with_ca = credentials.login(self.access(), "0123", "-no: {yaml")
        self.assertEqual([plain, with_ca], [parse(plain.files()), parse(with_ca.files())])
        self.assertNotIn("cacert", plain.files())
        self.assertNotEqual(plain.digest, with_ca.digest)
        self.assertNotIn("yaml", repr(plain))

    def test_damaged_files_are_no_login(self):
        for files in ({}, {"clouds.yaml": "a: ["}, {"clouds.yaml": "text"}):
            self.assertIsNone(parse(files))


class RolesTest(testtools.TestCase):
    def test_only_wanted_roles_are_passed_on_and_never_admin(self):
        held = ["Admin", "Member", "reader", "billing"]
        self.assertEqual(
            ["Member", "reader"], credentials.roles(held, ["admin", "member", "reader"])
        )

    def test_no_useful_role_is_refused_as_keystone_would_grant_all(self):
        for held in (["admin"], ["admin", "reader"]):
            self.assertRaises(Refusal, credentials.roles, held, ["member", "reader"])


class GpuTest(testtools.TestCase):
    def test_gpus_are_counted_from_the_extra_specs(self):
        self.assertEqual(0, lookups.gpus({"hw:cpu_policy": "dedicated"}))
        self.assertEqual(3, lookups.gpus({"pci_passthrough:alias": "a100:2, t4:1"}))
        self.assertEqual(1, lookups.gpus({"resources:VGPU": "1"}))
