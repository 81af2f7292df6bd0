"""What a cluster logs in to the cloud with, and its form as files."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

CLOUD = "openstack"


@dataclass(frozen=True, kw_only=True)
class Login:
    credential_id: str
    secret: str = field(repr=False)
    auth_url: str
    region: str | None
    interface: str
    verify: bool
    ca: str  # PEM, or empty where the system's authorities serve

    @property
    def digest(self) -> str:
        """Changes with everything but the credential."""
        site = (self.auth_url, self.region, self.interface, self.verify, self.ca)
        return hashlib.sha256(repr(site).encode()).hexdigest()[:16]

    def files(self) -> dict[str, str]:
        cloud = {
            "auth_type": "v3applicationcredential",
            "auth": {
                "auth_url": self.auth_url,
                "application_credential_id": self.credential_id,
                "application_credential_secret": self.secret,
            },
            "identity_api_version": 3,
            "interface": self.interface,
            "verify": self.verify,
            **({"region_name": self.region} if self.region else {}),
        }
        # JSON is YAML, and far quicker to read back.
        clouds = {"clouds.yaml": json.dumps({"clouds": {CLOUD: cloud}}, indent=2)}
        return clouds | ({"cacert": self.ca} if self.ca else {})


def parse(files: Mapping[str, str]) -> Login | None:
    """Return None for damaged files."""
    try:
        cloud = json.loads(files["clouds.yaml"])["clouds"][CLOUD]
        return Login(
            credential_id=cloud["auth"]["application_credential_id"],
            secret=cloud["auth"]["application_credential_secret"],
            auth_url=cloud["auth"]["auth_url"],
            region=cloud.get("region_name"),
            interface=cloud["interface"],
            verify=cloud["verify"],
            ca=files.get("cacert", ""),
        )
    except (ValueError, KeyError, TypeError):
        return None
