"""The API server's options, and the files that they name."""

import json
import re
from dataclasses import dataclass, field

from magnum_capi_driver.model import versions
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.labels import Settings, addons, kubernetes, machines
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.topology import keystone
from magnum_capi_driver.topology.shapes import MAX_ITEMS, arguments, file, present

AUDIT_POLICY_FOLDER = "/etc/kubernetes/audit"
AUDIT_LOG_FOLDER = "/var/log/kubernetes/audit"
PATCH_FOLDER = "/etc/kubernetes/magnum-patches"

# Metadata only: request bodies hold secrets.
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
        {
            "level": "None",
            "verbs": ["get", "update"],
            "namespaces": ["kube-system", "kube-node-lease"],
            "resources": [{"group": "coordination.k8s.io", "resources": ["leases"]}],
        },
        {"level": "Metadata"},
    ],
}


@dataclass
class ApiServer:
    configuration: Json = field(default_factory=dict)  # kubeadm's `apiServer`
    files: list[Json] = field(default_factory=list)
    patches: Json | None = None


def configure(record: Record, chosen: Settings) -> ApiServer:
    server = ApiServer()
    minor = versions.parse(record.version).minor
    options = {
        "tls-cipher-suites": ",".join(chosen[machines.API_SERVER_TLS_CIPHER_SUITES]),
        "enable-admission-plugins": _plugins(chosen, minor),
        **_oidc(chosen),
    }
    volumes = []
    if chosen[machines.AUDIT_LOG_ENABLED]:
        options |= _audit(chosen)
        server.files.append(file(options["audit-policy-file"], json.dumps(_AUDIT_POLICY)))
        volumes.append(_volume("audit-policy", AUDIT_POLICY_FOLDER, read_only=True))
        volumes.append(_volume("audit-log", AUDIT_LOG_FOLDER, read_only=False))
    if chosen[addons.KEYSTONE_AUTH_ENABLED]:
        options |= keystone.OPTIONS
        server.files += keystone.files(minor)
        volumes.append(_volume("keystone", keystone.FOLDER, read_only=True))

    # The first node's configuration passes through Jinja or envsubst, and that of later nodes
    # does not, so no escaping fits both. Such values go round, in a patch to the pod.
    if risky := {name: value for name, value in options.items() if re.search("[{$]", value)}:
        server.files.append(file(f"{PATCH_FOLDER}/kube-apiserver+json.json", _patch(risky)))
        server.patches = {"directory": PATCH_FOLDER}
    server.configuration = present(
        certSANs=_certificate_names(chosen),
        extraArgs=arguments({name: options[name] for name in options if name not in risky}),
        extraVolumes=volumes,
    )
    return server


def _plugins(chosen: Settings, minor: int) -> str:
    plugins = chosen[machines.ADMISSION_CONTROL_LIST]
    for plugin in plugins:
        if minor < (since := kubernetes.PLUGIN_SINCE.get(plugin, 0)):
            raise Refusal(
                f"The admission plugin {plugin} came with Kubernetes minor release {since}: "
                "remove it from the label admission_control_list"
            )
    return ",".join(dict.fromkeys(("NodeRestriction", *plugins)))


def _oidc(chosen: Settings) -> dict[str, str]:
    if not chosen[machines.OIDC_ISSUER_URL]:
        return {}
    if not chosen[machines.OIDC_CLIENT_ID]:
        raise Refusal("The label oidc_issuer_url needs oidc_client_id: set both, or neither")
    labels = (
        machines.OIDC_ISSUER_URL,
        machines.OIDC_CLIENT_ID,
        machines.OIDC_USERNAME_CLAIM,
        machines.OIDC_USERNAME_PREFIX,
        machines.OIDC_GROUPS_CLAIM,
        machines.OIDC_GROUPS_PREFIX,
    )
    return {label.name.replace("_", "-"): value for label in labels if (value := chosen[label])}


def _audit(chosen: Settings) -> dict[str, str]:
    return {
        "audit-policy-file": f"{AUDIT_POLICY_FOLDER}/policy.json",
        "audit-log-path": f"{AUDIT_LOG_FOLDER}/audit.log",
        "audit-log-maxage": str(chosen[machines.AUDIT_LOG_MAX_AGE]),
        "audit-log-maxbackup": str(chosen[machines.AUDIT_LOG_MAX_BACKUP]),
        "audit-log-maxsize": str(chosen[machines.AUDIT_LOG_MAX_SIZE]),
    }


def _certificate_names(chosen: Settings) -> list[str]:
    names = chosen[machines.API_SERVER_CERT_SANS]
    if len(names) > MAX_ITEMS:
        raise Refusal(
            f"The label api_server_cert_sans has more than {MAX_ITEMS} names: use a wildcard"
        )
    return list(names)


def _volume(name: str, folder: str, *, read_only: bool) -> Json:
    paths = {"hostPath": folder, "mountPath": folder, "pathType": "DirectoryOrCreate"}
    return present(name=name, **paths, readOnly=read_only)


def _patch(options: dict[str, str]) -> str:
    # The kubelet expands $(NAME) in a command, and reads $$ as $.
    flags = (f"--{name}={value.replace('$', '$$')}" for name, value in options.items())
    operations = [{"op": "add", "path": "/spec/containers/0/command/-", "value": f} for f in flags]
    return json.dumps(operations, ensure_ascii=False)
