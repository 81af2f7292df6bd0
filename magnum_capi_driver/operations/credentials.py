"""A cluster's application credential, and the secret from which the provider reads it.

A credential is checked, then written to the secret, then named in the record. The one before is
revoked only once the workload cluster has the new one. So a working one exists at every step.
"""

import base64
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from magnum_capi_driver.cloud import access as cloud
from magnum_capi_driver.cloud import credentials
from magnum_capi_driver.cloud.access import Access
from magnum_capi_driver.cloud.login import Login, parse
from magnum_capi_driver.kube import client
from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.model.resources import Credential

# Keystone lists credentials only by user. This names each who may hold one of the cluster's.
USERS_ANNOTATION = "magnum.openstack.org/credential-users"


@dataclass(frozen=True)
class Stored:
    login: Login | None = None
    users: frozenset[str] = frozenset()

    def access(self, project_id: str) -> Access | None:
        """Return None if the credential no longer works."""
        own = cloud.as_cluster(self.login, project_id) if self.login else None
        return own if own and credentials.works(own) else None


@dataclass(frozen=True)
class Sound:
    """A credential that worked, in a secret that needed no repair."""

    credential_id: str
    digest: str
    access: Access

    def is_named_in(self, record: Record) -> bool:
        named = record.credential and (record.credential.id, record.access_digest)
        return named == (self.credential_id, self.digest)


def read(namespace: str, name: str) -> Stored:
    secret = client.connect().get(kinds.SECRET, namespace, names.cloud_secret(name))
    if secret is None:
        return Stored()
    data = secret.get("data", {})
    files = {key: base64.b64decode(text).decode(errors="replace") for key, text in data.items()}
    users = secret["metadata"].get("annotations", {}).get(USERS_ANNOTATION, "")
    return Stored(parse(files), frozenset(users.split()))


def access(context: Any, project_id: str, record: Record | None) -> Access:
    """Act as the caller in the caller's own project, and as the cluster for anyone else."""
    if _is_member(context, project_id):
        return cloud.as_caller(context)
    own = read(record.namespace, record.name).access(project_id) if record else None
    if own is None:
        raise _needs_member()
    return own


def unattended(stored: Stored, project_id: str) -> Access:
    """For the sync, which has no caller: the cluster's credential, or else Magnum's own user."""
    return stored.access(project_id) or cloud.as_service(project_id)


def try_out(namespace: str, name: str, project_id: str) -> Sound | None:
    """This only reads, so it needs no lock. Whatever is amiss, `ensure` finds it again."""
    with suppress(Refusal, Unavailable):
        stored = read(namespace, name)
        login, own = stored.login, stored.access(project_id)
        if login and own and login == credentials.login(own, login.credential_id, login.secret):
            return Sound(login.credential_id, login.digest, own)
    return None


def ensure(context: Any, record: Record, sound: Sound | None = None, boots: bool = True) -> Record:
    """Leave a working credential in the secret. `boots` says that servers may be made with it."""
    if record.credential is None:
        # Should this crash, the row names the user.
        return _issue(context, record, Stored(users=frozenset([context.user_id])), boots)
    if sound and sound.is_named_in(record):
        _provide_keypair(sound.access, record, boots)
        return record
    stored = read(record.namespace, record.name)
    own = stored.access(record.project_id)
    if own is None or stored.login is None:
        return _issue(context, record, stored, boots)
    login = credentials.login(own, stored.login.credential_id, stored.login.secret)
    return _use(record, own, login, stored, boots)


def rotate(context: Any, record: Record) -> Record:
    stored = read(record.namespace, record.name)
    _check_same_key(cloud.as_caller(context), record, stored)
    return _issue(context, record, stored, boots=True)


def revoke_retired(record: Record) -> None:
    stored = read(record.namespace, record.name)
    retired = record.operation.retired_credentials if record.operation else ()
    # The two differ after a request that crashed between its writes, and both are then in use.
    keep = [record.credential.id] if record.credential else []
    keep += [stored.login.credential_id] if stored.login else []
    users = stored.users | {credential.user_id for credential in retired}
    credentials.revoke(cloud.as_service(record.project_id), record.uuid, users, keep)


def _issue(context: Any, record: Record, stored: Stored, boots: bool) -> Record:
    if not _is_member(context, record.project_id):
        raise _needs_member()
    caller = cloud.as_caller(context)
    if caller.user_id not in stored.users:
        # Noted first, so that the credential is found even if this request goes no further.
        stored = replace(stored, users=stored.users | {caller.user_id})
        _write(record, stored)
    login = credentials.issue(caller, record.uuid)
    try:
        own = cloud.as_cluster(login, record.project_id)
        if not credentials.works(own) or "admin" in map(str.lower, own.token.role_names or ()):
            raise Refusal(
                "The new application credential does not log in as a plain member: ask the "
                "operator to check Keystone's auth methods and the option credential_roles"
            )
        _provide_keypair(own, record, boots)
    except Refusal:
        credentials.discard(caller, login.credential_id)
        raise
    return _use(record, own, login, stored, boots=False)


def _use(record: Record, own: Access, login: Login, stored: Stored, boots: bool) -> Record:
    _provide_keypair(own, record, boots)
    if login != stored.login:
        _write(record, Stored(login, stored.users | {own.user_id}))
    credential = Credential(id=login.credential_id, user_id=own.user_id)
    return replace(record, credential=credential, access_digest=login.digest)


def _provide_keypair(own: Access, record: Record, boots: bool) -> None:
    # At create the key has just been read from this same user.
    if boots and record.keypair and not (record.credential is None and record.keypair.public_key):
        credentials.provide_keypair(own, record.keypair)


def _check_same_key(caller: Access, record: Record, stored: Stored) -> None:
    """A takeover must not change who can log in to later nodes, unless nobody else is left."""
    if not (record.keypair and record.keypair.public_key and record.credential):
        return
    if record.credential.user_id == caller.user_id:
        return
    theirs = credentials.public_key(caller, record.keypair.name)
    # The third word is a comment.
    differs = theirs and theirs.split()[:2] != record.keypair.public_key.split()[:2]
    if differs and stored.access(record.project_id):
        raise Refusal(
            "You have another key under the name of the cluster's keypair, and new nodes would "
            "get it: delete that keypair, or let another member rotate",
            f"It is {record.keypair.name!r}.",
        )


def _write(record: Record, stored: Stored) -> None:
    files = stored.login.files() if stored.login else {}
    client.connect().apply(
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "namespace": record.namespace,
                "name": names.cloud_secret(record.name),
                "labels": {
                    names.UUID_LABEL: record.uuid,
                    names.CLUSTER_NAME_LABEL: record.name,
                    # It has no owner, as it must outlive the Cluster.
                    "clusterctl.cluster.x-k8s.io/move": "",
                },
                "annotations": {USERS_ANNOTATION: " ".join(sorted(stored.users))},
            },
            "data": {key: base64.b64encode(text.encode()).decode() for key, text in files.items()},
        }
    )


def _is_member(context: Any, project_id: str) -> bool:
    return bool(context.auth_token_info and context.project_id == project_id)


def _needs_member() -> Refusal:
    return Refusal(
        "The cluster's credential no longer works, and a new one must come from its own project: "
        "log in to that project as a member, and repeat the request"
    )
