"""The API server's side of Keystone authentication.

The add-on serves the webhook on each control plane node's loopback, with the API's certificate.
"""

import json

from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.topology.shapes import file

FOLDER = "/etc/kubernetes/keystone"

_WEBHOOK = {
    "server": "https://127.0.0.1:8443/webhook",
    "certificate-authority": "/etc/kubernetes/pki/ca.crt",
    "tls-server-name": "kubernetes",
}
_AUTHORIZATION_PATH = f"{FOLDER}/authorization.yaml"
_KUBECONFIG_PATH = f"{FOLDER}/webhook.yaml"
_KUBECONFIG = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [{"name": "keystone", "cluster": _WEBHOOK}],
    "users": [{"name": "api-server", "user": {}}],
    "contexts": [{"name": "keystone", "context": {"cluster": "keystone", "user": "api-server"}}],
    "current-context": "keystone",
}
# Asked about everyone, a webhook that is not up yet would turn each "forbidden" into an error,
# and `kubeadm init` waits for one.
_FROM_KEYSTONE = "has(request.extra) && 'alpha.kubernetes.io/identity/project/id' in request.extra"

OPTIONS = {
    "authentication-token-webhook-config-file": _KUBECONFIG_PATH,
    "authorization-config": _AUTHORIZATION_PATH,
}


def files(minor: int) -> list[Json]:
    return [
        file(_KUBECONFIG_PATH, json.dumps(_KUBECONFIG)),
        file(_AUTHORIZATION_PATH, json.dumps(_authorization(minor))),
    ]


def _authorization(minor: int) -> Json:
    keystone = {
        "timeout": "10s",
        "failurePolicy": "NoOpinion",
        "subjectAccessReviewVersion": "v1beta1",
        "matchConditionSubjectAccessReviewVersion": "v1",
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": _KUBECONFIG_PATH},
        "matchConditions": [{"expression": _FROM_KEYSTONE}],
    }
    return {
        "apiVersion": f"apiserver.config.k8s.io/{'v1' if minor >= 32 else 'v1beta1'}",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            {"type": "Node", "name": "node"},
            {"type": "RBAC", "name": "rbac"},
            {"type": "Webhook", "name": "keystone", "webhook": keystone},
        ],
    }
