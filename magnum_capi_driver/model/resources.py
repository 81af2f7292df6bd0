"""Cloud resources as the record keeps them: resolved to ids once, and then never again."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Image:
    ref: str  # the name or id as typed, which Magnum's rows keep
    id: str
    distro: str
    version: str | None = None  # the kube_version property
    disk_bus: str | None = None
    min_disk_gib: int = 0
    min_ram_mib: int = 0

    @property
    def uses_ignition(self) -> bool:
        return self.distro == "flatcar"


@dataclass(frozen=True, kw_only=True)
class Flavor:
    ref: str
    id: str
    vcpus: int
    ram_mib: int
    disk_gib: int
    ephemeral_gib: int = 0
    swap_mib: int = 0
    gpus: int = 0


@dataclass(frozen=True, kw_only=True)
class Network:
    """Fixed at create: the provider refuses any later change."""

    driver: str
    load_balancer: bool
    floating_ip: bool  # whether the API has one
    external_network_id: str | None = None
    network_id: str | None = None  # unset where the provider makes the network
    subnet_id: str | None = None
    subnet_cidr: str | None = None
    api_floating_ip: str | None = None  # the user's, or the one that we allocated

    @property
    def needs_handover(self) -> bool:
        """Whether the API's address sits on a machine, and has to move when that is replaced."""
        return self.floating_ip and not self.load_balancer


@dataclass(frozen=True, kw_only=True)
class Keypair:
    name: str
    # Keypairs belong to users, so a credential of another user needs the key imported.
    public_key: str | None = None


@dataclass(frozen=True, kw_only=True)
class Credential:
    id: str
    user_id: str
