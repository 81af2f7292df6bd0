"""The add-ons as the record keeps them. Like the rest of the record, this is a stored format."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Release:
    """A Helm release. The add-on provider reinstalls it if anything but the version changes."""

    name: str
    repository: str
    chart: str
    namespace: str = "kube-system"
    version: str


@dataclass(frozen=True, kw_only=True)
class VolumeClass:
    """The StorageClass of a Cinder volume type."""

    name: str
    type: str
    is_default: bool = False
    zone: str | None = None  # unset: the zone of the node that first uses the volume
    reclaim_policy: str = "Retain"
    binding_mode: str = "WaitForFirstConsumer"
    file_system: str = "ext4"
    expandable: bool = True


@dataclass(frozen=True, kw_only=True)
class ShareClass:
    """The StorageClass of a Manila share type."""

    name: str
    type: str
    network_id: str


@dataclass(frozen=True, kw_only=True)
class LoadBalancers:
    """How the cloud controller serves Services of type LoadBalancer."""

    provider: str | None = None
    algorithm: str = "ROUND_ROBIN"
    monitored: bool = True


@dataclass(frozen=True, kw_only=True)
class KeystoneAuth:
    image: str
    policy: str  # JSON
    # A ClusterResourceSet deletes nothing, so a webhook that was switched off is still rendered.
    enabled: bool = True


@dataclass(frozen=True, kw_only=True)
class Addons:
    releases: tuple[Release, ...] = ()
    volume_classes: tuple[VolumeClass, ...] = ()
    share_classes: tuple[ShareClass, ...] = ()
    load_balancers: LoadBalancers | None = None  # unset where the cloud has no Octavia
    keystone_auth: KeystoneAuth | None = None
    autoscaler_image: str | None = None
    image_prefix: str | None = None
    notices: tuple[str, ...] = ()  # what the labels asked for, and did not get

    def release(self, name: str) -> Release | None:
        return next((release for release in self.releases if release.name == name), None)
