"""Keystone, with the sandbox's users and catalogue."""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import requests
import yaml
from cryptography.fernet import Fernet

from magnum_capi_driver.sandbox.databases import SQLite
from magnum_capi_driver.sandbox.processes import (
    LOOPBACK,
    Processes,
    listening,
    python_module,
    script,
)

REGION = "RegionOne"
MEMBER_ROLES = ("member", "reader", "load-balancer_member")
# User, project and roles. Keystone's bootstrap makes `admin`.
ACCOUNTS = (
    ("demo", "demo", (*MEMBER_ROLES, "billing")),
    ("other", "other", MEMBER_ROLES),
    ("magnum", "service", ("admin", "service")),
)


class Keystone:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._port = processes.port()
        self._password = secrets.token_hex(16)
        self._session = requests.Session()
        self._session.trust_env = False
        processes.at_exit(self._session.close)
        self.url = f"http://{LOOPBACK}:{self._port}/v3"

    def start(self, catalogue: Iterable[tuple[str, str, str]]) -> None:
        """Start, and register each service of the catalogue by its type, name and URL."""
        processes = self._processes
        config = ["--config-file", str(self._write_config())]
        manage = [str(script("keystone-manage")), *config]
        processes.run("keystone", [*manage, "db_sync"])
        processes.run("keystone", [*manage, "bootstrap"], {"OS_BOOTSTRAP_PASSWORD": self._password})
        processes.start("keystone", python_module("wsgi", "keystone", str(self._port), *config))
        processes.wait_until(lambda: listening(self._port), "keystone")
        self._log_in()
        self._add_accounts()
        self._add_catalogue([("identity", "keystone", self.url), *catalogue])

    def credentials(self, user: str, project: str) -> dict[str, str]:
        return {
            "auth_url": self.url,
            "username": user,
            "password": self._password,
            "project_name": project,
            "user_domain_id": "default",
            "project_domain_id": "default",
        }

    def trust_options(self) -> dict[str, str]:
        """Return the [trust] section, with which Magnum before 23 makes a user per cluster."""
        return {
            "trustee_domain_name": "magnum",
            "trustee_domain_admin_name": "trustee-admin",
            "trustee_domain_admin_password": self._password,
        }

    def write_clouds_yaml(self) -> Path:
        clouds = {
            name: {"auth": self.credentials(name, name), "region_name": REGION}
            for name in ("demo", "other", "admin")
        }
        return self._processes.write("clouds.yaml", yaml.safe_dump({"clouds": clouds}))

    def _write_config(self) -> Path:
        keys = self._processes.write("keystone-keys/0", Fernet.generate_key().decode()).parent
        keys.chmod(0o700)
        return self._processes.write_ini(
            "keystone.conf",
            {
                "DEFAULT": {"use_stderr": True},
                "cache": {"enabled": True, "backend": "dogpile.cache.memory"},
                "credential": {"key_repository": keys},
                "database": {
                    "connection": SQLite(self._processes, "keystone").url,
                    "sqlite_synchronous": False,
                },
                "fernet_receipts": {"key_repository": keys},
                "fernet_tokens": {"key_repository": keys},
                "identity": {"password_hash_rounds": 4},
                "token": {"expiration": 24 * 3600},
            },
        )

    def _log_in(self) -> None:
        admin = {"name": "admin", "domain": {"id": "default"}}
        identity = {
            "methods": ["password"],
            "password": {"user": admin | {"password": self._password}},
        }
        response = self._request(
            "POST", "auth/tokens", {"auth": {"identity": identity, "scope": {"project": admin}}}
        )
        self._session.headers["X-Auth-Token"] = response.headers["X-Subject-Token"]

    def _add_accounts(self) -> None:
        roles = {role["name"]: role["id"] for role in self._request("GET", "roles").json()["roles"]}
        for user, project, names in ACCOUNTS:
            project_id = self._create("project", name=project, domain_id="default")
            user_id = self._create("user", name=user, domain_id="default", password=self._password)
            for name in names:
                if name not in roles:
                    roles[name] = self._create("role", name=name)
                self._request("PUT", f"projects/{project_id}/users/{user_id}/roles/{roles[name]}")
        domain_id = self._create("domain", name="magnum")
        user_id = self._create(
            "user", name="trustee-admin", domain_id=domain_id, password=self._password
        )
        self._request("PUT", f"domains/{domain_id}/users/{user_id}/roles/{roles['admin']}")

    def _add_catalogue(self, catalogue: Iterable[tuple[str, str, str]]) -> None:
        self._create("region", id=REGION)
        for service_type, name, url in catalogue:
            service_id = self._create("service", type=service_type, name=name)
            for interface in ("public", "internal"):
                self._create(
                    "endpoint",
                    service_id=service_id,
                    interface=interface,
                    url=url,
                    region_id=REGION,
                )

    def _create(self, kind: str, **fields: str) -> str:
        return str(self._request("POST", f"{kind}s", {kind: fields}).json()[kind]["id"])

    def _request(self, method: str, path: str, body: Any = None) -> requests.Response:
        response = self._session.request(method, f"{self.url}/{path}", json=body, timeout=120)
        if not response.ok:
            raise self._processes.failure("keystone", f"refused {method} {path}: {response.text}")
        return response
