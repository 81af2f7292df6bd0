"""A project's ClusterClasses, which its clusters share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from magnum_capi_driver.conf import CONF
from magnum_capi_driver.kube import client, errors, lock
from magnum_capi_driver.model import kinds, names
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.operations.parallel import together
from magnum_capi_driver.topology import cluster_class

# No cluster's lock has this name, as theirs end in part of a uuid.
_LOCK = "cluster-classes"
_TEMPLATES = (
    kinds.OPENSTACK_CLUSTER_TEMPLATE,
    kinds.OPENSTACK_MACHINE_TEMPLATE,
    kinds.CONTROL_PLANE_TEMPLATE,
    kinds.KUBEADM_CONFIG_TEMPLATE,
)


def name_of(cluster: Json) -> str:
    return str(cluster["spec"].get("topology", {}).get("classRef", {}).get("name", ""))


@contextmanager
def current(namespace: str) -> Iterator[None]:
    """Make sure of the current class, and keep it from being collected until a Cluster uses it."""
    with lock.hold(namespace, _LOCK, "use a class", CONF.capi_topology.lock_timeout):
        if not client.connect().get(kinds.CLUSTER_CLASS, namespace, cluster_class.NAME):
            # The class comes last and goes first, so that it stands for the whole set.
            *templates, class_ = cluster_class.objects(namespace)
            together(*(partial(_create, template) for template in templates))
            _create(class_)
        yield


def collect(namespace: str) -> None:
    """Delete our classes that no Cluster uses, and the templates of no remaining class."""
    kube = client.connect()
    with lock.hold(namespace, _LOCK, "collect classes", CONF.capi_topology.lock_timeout):
        used = {name_of(cluster) for cluster in kube.list(kinds.CLUSTER, namespace)}
        for kind in (kinds.CLUSTER_CLASS, *_TEMPLATES):
            for obj in kube.list(kind, namespace, names.CLASS_LABEL, metadata_only=True):
                labels = obj["metadata"]["labels"]
                # A cluster's own templates are copies of the class's, labels included.
                if labels[names.CLASS_LABEL] not in used and names.CLUSTER_NAME_LABEL not in labels:
                    kube.delete(kind, namespace, obj["metadata"]["name"])


def _create(obj: Json) -> None:
    with suppress(errors.AlreadyExists):
        client.connect().create(obj)
