"""What a machine does before kubeadm runs: disks, proxies and registries."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote

from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.labels import Settings, machines, values
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.topology import infrastructure
from magnum_capi_driver.topology.disks import Disk
from magnum_capi_driver.topology.shapes import file

_DROP_INS = "/etc/systemd/system/containerd.service.d"
_REGISTRIES = values.list_of(
    values.matching(r"(https?://)?[a-z0-9][a-z0-9._-]*(:[0-9]{1,5})?/?", "a host", lower=True)
)


@dataclass
class Setup:
    files: list[Json] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)


def prepare(record: Record, group: Group, chosen: Settings, disks: list[Disk]) -> Setup:
    setup = Setup([*_proxy_files(record, group, chosen), *_registry_files(record)])
    if disks:
        mount_points = " ".join(disk.mount_point for disk in disks)
        # Also after a reboot, nothing may start on the empty folder beneath a disk.
        unit = f"[Unit]\nRequiresMountsFor={mount_points}\n"
        setup.files.append(file(f"{_DROP_INS}/magnum-disks.conf", unit))
    for disk in disks:
        setup.commands.append(f"mountpoint {disk.mount_point} || exit 1")
        # kubeadm wants etcd's folder empty.
        setup.commands.append(f"rm -rf {disk.mount_point}/lost+found")
    if prefix := chosen[machines.CONTAINER_INFRA_PREFIX]:
        # A drop-in would not do: containerd 1 takes a plugin's section whole from one file. The
        # label's parser allows nothing that the shell or sed would read.
        script = rf"s|^( *sandbox(_image)? *= *.).*/pause:|\1{prefix}/pause:|"
        setup.commands.append(f"sed -i -E '{script}' /etc/containerd/config.toml")
    if setup.files or setup.commands:
        # The kubeadm unit of Flatcar only wants containerd, and so outlives this.
        setup.commands += ["systemctl daemon-reload", "systemctl restart containerd"]
    if group.flavor.swap_mib:
        setup.commands += ["swapoff -a", r"sed -i '/\sswap\s/d' /etc/fstab || true"]
    return setup


def _proxy_files(record: Record, group: Group, chosen: Settings) -> list[Json]:
    given = {"http": record.proxy.http, "https": record.proxy.https}
    proxies = {scheme: _url(text) for scheme, text in given.items() if text and text.strip()}
    if not proxies:
        return []
    direct = [
        *map(_escaped, re.findall(r"[^,;\s]+", record.proxy.exclude or "")),
        "localhost",
        "127.0.0.1",
        record.network.subnet_cidr,
        chosen[infrastructure.pod_range_label(record)],
        chosen[machines.SERVICE_CLUSTER_IP_RANGE],
        f".{chosen[machines.DNS_CLUSTER_DOMAIN]}",
    ]
    variables = proxies | {"no": ",".join(dict.fromkeys(filter(None, direct)))}
    unit = "[Service]\n" + "".join(
        f'Environment="{name.upper()}_PROXY={value.replace("%", "%%")}"\n'
        for name, value in variables.items()
    )
    # A proxy's address may hold a password.
    files = [file(f"{_DROP_INS}/magnum-proxy.conf", unit, "0600")]
    if group.image.distro.startswith(("ubuntu", "debian")):
        text = "".join(f'Acquire::{scheme}::Proxy "{url}";\n' for scheme, url in proxies.items())
        files.append(file("/etc/apt/apt.conf.d/90magnum-proxy", text, "0600"))
    return files


def _url(text: str) -> str:
    return _escaped(text.strip() if "://" in text else f"http://{text.strip()}")


def _escaped(text: str) -> str:
    """Percent-encode quotes, backslashes and white space, which systemd and apt would read."""
    return quote(text, safe=":/@%[]*")


def _registry_files(record: Record) -> list[Json]:
    text = (record.insecure_registry or "").strip()
    try:
        registries = _REGISTRIES(text) if text else ()
    except ValueError:
        raise Refusal(
            "The template's insecure_registry is not a host with an optional port: correct it",
            f"It is {text!r}.",
        ) from None
    hosts = dict.fromkeys(each.rpartition("://")[2].rstrip("/") for each in registries)
    return [
        file(
            f"/etc/containerd/certs.d/{host}/hosts.toml",
            f'server = "http://{host}"\n\n[host."https://{host}"]\nskip_verify = true\n',
        )
        for host in hosts
    ]
