"""The cluster autoscaler. It runs in the management cluster, so tenants never hold its token."""

from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.addons import catalogue
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.topology.addons import metadata

CLUSTER_ROLE = "magnum-capi-autoscaler"  # in rbac.yaml


def objects(record: Record, image: str) -> list[Json]:
    account = metadata.new(kinds.SERVICE_ACCOUNT, record, catalogue.AUTOSCALER)
    name = account["metadata"]["name"]
    labels = {names.UUID_LABEL: record.uuid, metadata.ADDON_LABEL: catalogue.AUTOSCALER}
    binding = {
        "roleRef": {
            "apiGroup": "rbac.authorization.k8s.io",
            "kind": "ClusterRole",
            "name": CLUSTER_ROLE,
        },
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": record.namespace}],
    }
    deployment = {
        "replicas": 1,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": _pod(record, name, image)},
    }
    return [
        account,
        metadata.new(kinds.ROLE_BINDING, record, catalogue.AUTOSCALER) | binding,
        metadata.new(kinds.DEPLOYMENT, record, catalogue.AUTOSCALER) | {"spec": deployment},
    ]


def _pod(record: Record, account: str, image: str) -> Json:
    discovery = f"clusterapi:namespace={record.namespace},clusterName={record.name}"
    container = {
        "name": "autoscaler",
        "image": image,
        "command": ["/cluster-autoscaler"],
        "args": [
            "--cloud-provider=clusterapi",
            "--kubeconfig=/etc/workload/value",
            # Machines are then looked for where the pod runs, and not behind that kubeconfig.
            "--clusterapi-cloud-config-authoritative",
            f"--node-group-auto-discovery={discovery}",
        ],
        "volumeMounts": [{"name": "workload", "mountPath": "/etc/workload", "readOnly": True}],
        # It reads the kubeconfig once. This restarts it when that certificate has expired.
        "livenessProbe": {
            "httpGet": {"path": "/health-check", "port": 8085},
            "periodSeconds": 60,
        },
        # Its memory grows with the tenant's pods, which must not starve the other tenants.
        "resources": {"requests": {"cpu": "20m", "memory": "128Mi"}, "limits": {"memory": "2Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "serviceAccountName": account,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [{"name": "workload", "secret": {"secretName": f"{record.name}-kubeconfig"}}],
    }
