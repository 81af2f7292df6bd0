"""Keystone's application credentials, and the keypair that their user needs."""

import secrets
from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import quote

from oslo_log import log

from magnum_capi_driver.cloud.access import NOVA, Access
from magnum_capi_driver.cloud.login import Login
from magnum_capi_driver.cloud.service import Denied
from magnum_capi_driver.conf import CONF
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.resources import Credential, Keypair

LOG = log.getLogger(__name__)

_BUILD_NO_SERVERS = {"reader", "load-balancer_member", "creator"}


def login(access: Access, credential_id: str, secret: str) -> Login:
    """Pair a credential with the site's present endpoints and CA."""
    ca_file = CONF.drivers.openstack_ca_file
    try:
        ca = Path(ca_file).read_text() if ca_file else ""
    except OSError as error:
        raise Unavailable(f"[drivers] openstack_ca_file is unreadable: {error.strerror}") from None
    return Login(
        credential_id=credential_id,
        secret=secret,
        auth_url=access.cluster_auth_url,
        region=access.region,
        interface=CONF.capi_topology.cluster_endpoint_interface,
        verify=CONF.drivers.verify_ca,
        ca=ca,
    )


def roles(held: Iterable[str], wanted: Iterable[str]) -> list[str]:
    allowed = {name.strip().lower() for name in wanted} - {"admin"}
    chosen = sorted(name for name in held if name.lower() in allowed)
    # Keystone reads an empty list as all of the user's roles.
    if not _can_build(chosen):
        raise Refusal(
            "You have none of the roles that a cluster needs in this project: "
            f"ask for one of {', '.join(sorted(allowed - _BUILD_NO_SERVERS))}"
        )
    return chosen


def works(own: Access) -> bool:
    """Whether a cluster's credential can still build servers. An outage is raised.

    It loses each role that its user loses, and logs in for as long as any is left.
    """
    try:
        return own.token.project_id == own.project_id and _can_build(own.token.role_names or ())
    except Denied:
        return False


def _can_build(roles: Iterable[str]) -> bool:
    return bool({name.lower() for name in roles} - _BUILD_NO_SERVERS)


def issue(caller: Access, uuid: str) -> Login:
    body = {
        "name": f"{_prefix(uuid)}{secrets.token_hex(4)}",
        "description": f"Used by Magnum cluster {uuid}, and deleted with it",
        "roles": [
            {"name": name}
            for name in roles(caller.token.role_names or (), CONF.capi_topology.credential_roles)
        ],
    }
    try:
        made = caller.keystone().post(_path(caller.user_id), {"application_credential": body})
    except Denied as error:
        if error.status != 403:
            raise
        raise Refusal(
            "Keystone does not let this login create the cluster's application credential: "
            "log in with a password or an unrestricted application credential",
            str(error),
        ) from None
    credential = made["application_credential"]
    return login(caller, credential["id"], credential["secret"])


def discard(caller: Access, credential_id: str) -> None:
    caller.keystone().delete(f"{_path(caller.user_id)}/{credential_id}")


def find(access: Access, uuid: str, user_ids: Iterable[str]) -> list[Credential]:
    """List those that the users hold for the cluster. A deleted user holds none."""
    found = []
    for user_id in sorted(set(user_ids)):
        listed = access.keystone().find(_path(user_id)) or {}
        found += [
            Credential(id=each["id"], user_id=user_id)
            for each in listed.get("application_credentials", ())
            if each["name"].startswith(_prefix(uuid)) and each["project_id"] == access.project_id
        ]
    return found


def revoke(access: Access, uuid: str, user_ids: Iterable[str], keep: Collection[str] = ()) -> None:
    """If Keystone's policy forbids this, no retry would help, so it is only logged."""
    for user_id in sorted(set(user_ids)):
        try:
            for credential in find(access, uuid, [user_id]):
                if credential.id not in keep:
                    access.keystone().delete(f"{_path(user_id)}/{credential.id}")
        except Denied as error:
            if error.status != 403:
                raise
            LOG.warning(
                "Application credentials named %s* of user %s are left behind: %s",
                *(_prefix(uuid), user_id, error),
            )


def public_key(access: Access, name: str) -> str | None:
    found = access.service(NOVA).find(f"os-keypairs/{quote(name, safe='')}")
    return found["keypair"]["public_key"] if found else None


def provide_keypair(access: Access, keypair: Keypair) -> None:
    """Nova looks a key's name up among the keypairs of the user who boots the server."""
    if public_key(access, keypair.name):
        return
    if not keypair.public_key:
        raise Refusal(
            "Neither you nor the user of the cluster's credential has the keypair: "
            "import it with `openstack keypair create --public-key`",
            f"It is {keypair.name!r}.",
        )
    kind = "x509" if keypair.public_key.startswith("-----BEGIN CERTIFICATE") else "ssh"
    body = {"name": keypair.name, "public_key": keypair.public_key, "type": kind}
    access.service(NOVA).post("os-keypairs", {"keypair": body})


def _prefix(uuid: str) -> str:
    return f"magnum-{uuid}-"


def _path(user_id: str) -> str:
    return f"users/{user_id}/application_credentials"
