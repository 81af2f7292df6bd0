"""The webhook that each API server asks about Keystone tokens. Upstream has no chart for it."""

from magnum_capi_driver.model.addon_record import KeystoneAuth
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.topology.addons import cloud_config, values

_NAME = "k8s-keystone-auth"
_POLICY = f"{_NAME}-policy"
_RBAC = "rbac.authorization.k8s.io"
_METADATA = {"name": _NAME, "namespace": cloud_config.NAMESPACE}
_SERVING = {
    "tls-cert-file": "/etc/kubernetes/pki/apiserver.crt",
    "tls-private-key-file": "/etc/kubernetes/pki/apiserver.key",
}


def policy(chosen: KeystoneAuth) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": _METADATA | {"name": _POLICY},
        "data": {"policies": chosen.policy},
    }


def manifests(chosen: KeystoneAuth, login: cloud_config.Login, secret_name: str) -> list[Json]:
    labels = {"app.kubernetes.io/name": _NAME}
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": _METADATA},
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "ClusterRole",
            "metadata": {"name": _NAME},
            # It watches the ConfigMaps of all namespaces, though it reads only its policy.
            "rules": [
                {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch"]}
            ],
        },
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": _NAME},
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": _NAME},
            "subjects": [{"kind": "ServiceAccount", **_METADATA}],
        },
        {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": _METADATA,
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {
                    "metadata": {"labels": labels},
                    "spec": _pod(chosen, login, secret_name),
                },
            },
        },
    ]


def _pod(chosen: KeystoneAuth, login: cloud_config.Login, secret_name: str) -> Json:
    flags = _SERVING | {
        "listen": "127.0.0.1:8443",
        "keystone-url": login.auth_url,
        "policy-configmap-name": _POLICY,
    }
    mounts = {**_SERVING}
    volumes: list[Json] = [
        {"name": name, "hostPath": {"path": path, "type": "File"}} for name, path in mounts.items()
    ]
    if login.ca:
        mounts["ca"] = cloud_config.FOLDER
        flags["keystone-ca-file"] = f"{cloud_config.FOLDER}/{cloud_config.CA_KEY}"
        items = [{"key": cloud_config.CA_KEY, "path": cloud_config.CA_KEY}]
        volumes.append({"name": "ca", "secret": {"secretName": secret_name, "items": items}})
    container = {
        "name": _NAME,
        "image": chosen.image,
        "command": ["/bin/k8s-keystone-auth"],
        "args": [f"--{name}={value}" for name, value in flags.items()],
        "volumeMounts": [
            {"name": name, "mountPath": path, "readOnly": True} for name, path in mounts.items()
        ],
        # Only root may read the key.
        "securityContext": {
            "runAsUser": 0,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    no_node = {} if chosen.enabled else {"magnum.openstack.org/switched-off": "true"}
    return {
        "serviceAccountName": _NAME,
        "hostNetwork": True,
        "nodeSelector": values.CONTROL_PLANE | no_node,
        "tolerations": values.EVERY_TAINT,
        "priorityClassName": "system-cluster-critical",
        "containers": [container],
        "volumes": volumes,
    }
