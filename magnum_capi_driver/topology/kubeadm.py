"""The KubeadmControlPlane and a worker's KubeadmConfig, for cloud-init or for Ignition."""

from magnum_capi_driver.model.kinds import Json
from magnum_capi_driver.model.labels import Settings, machines
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.topology import api_server, disks, host, node
from magnum_capi_driver.topology.shapes import arguments, present

RENEW_CERTIFICATES_DAYS = 60
RETRY_HEALING_SECONDS = 600

_FLATCAR_UNITS = """\
systemd:
  units:
  - name: coreos-metadata-sshkeys@.service
    enabled: true
  - name: kubeadm.service
    enabled: true
    dropins:
    - name: 10-flatcar.conf
      contents: |
        [Unit]
        Requires=coreos-metadata.service
        Wants=containerd.service
        After=coreos-metadata.service containerd.service
        [Service]
        EnvironmentFile=/run/metadata/flatcar
        Environment=PATH=/opt/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
"""
_FLATCAR_COMMANDS = (
    'export NODE_NAME="${COREOS_OPENSTACK_HOSTNAME%%.*}"',
    "envsubst < /etc/kubeadm.yml > /run/kubeadm.yml",
    "install -m 0600 /run/kubeadm.yml /etc/kubeadm.yml",
    "rm /run/kubeadm.yml",
)


def control_plane(record: Record, group: Group, chosen: Settings) -> Json:
    server = api_server.configure(record, chosen)
    start = present(nodeRegistration=_registration(group, chosen), patches=server.patches)
    configuration = present(
        # Cluster API reads an unset one as "keep the last", so a dropped label would stay.
        imageRepository=chosen[machines.CONTAINER_INFRA_PREFIX] or "registry.k8s.io",
        apiServer=server.configuration,
        controllerManager={"extraArgs": arguments({"cloud-provider": "external"})},
    )
    return {
        "kubeadmConfigSpec": {
            **_machine(record, group, chosen, server.files),
            "clusterConfiguration": configuration,
            "initConfiguration": start,
            "joinConfiguration": start,
        },
        "rollout": {"before": {"certificatesExpiryDays": RENEW_CERTIFICATES_DAYS}},
        "remediation": {"retryPeriodSeconds": RETRY_HEALING_SECONDS},
    }


def worker(record: Record, group: Group, chosen: Settings) -> Json:
    join = {"nodeRegistration": _registration(group, chosen)}
    return {**_machine(record, group, chosen, []), "joinConfiguration": join}


def _machine(record: Record, group: Group, chosen: Settings, files: list[Json]) -> Json:
    extra = disks.extra(record, group, chosen)
    setup = host.prepare(record, group, chosen, extra)
    filesystems = disks.filesystems(group, extra)
    spec = present(files=[*setup.files, *files], diskSetup=present(filesystems=filesystems))
    if group.image.uses_ignition:
        return spec | present(
            format="ignition",
            ignition={"containerLinuxConfig": {"additionalConfig": _FLATCAR_UNITS}},
            mounts=[[disk.label, disk.mount_point] for disk in extra],
            preKubeadmCommands=[*_FLATCAR_COMMANDS, *setup.commands],
        )
    # Without these, the bootstrap provider writes a `disk_setup` that fails cloud-init's schema.
    unpartitioned = [{"device": each["device"], "layout": False} for each in filesystems]
    return spec | present(
        format="cloud-config",
        diskSetup=present(partitions=unpartitioned, filesystems=filesystems),
        # cloud-init's default options would let the machine boot without the disk.
        mounts=[[f"LABEL={disk.label}", disk.mount_point, "ext4", "defaults"] for disk in extra],
        preKubeadmCommands=setup.commands,
    )


def _registration(group: Group, chosen: Settings) -> Json:
    if group.image.uses_ignition:
        name, server_id = "${NODE_NAME}", "${COREOS_OPENSTACK_INSTANCE_UUID}"
    else:
        name, server_id = "{{ local_hostname }}", "{{ instance_id }}"
    options = {
        "cloud-provider": "external",
        "provider-id": f"openstack:///{server_id}",
        "tls-cipher-suites": ",".join(chosen[machines.KUBELET_TLS_CIPHER_SUITES]),
        "node-labels": node.joined(node.kubelet_labels(group)),
    }
    return present(name=name, kubeletExtraArgs=arguments(options), taints=node.taints(group))
