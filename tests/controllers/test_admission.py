"""The stand-in refuses the same changes as upstream's webhooks."""

import re

from magnum_capi_driver.sandbox.controllers.api import ApiError
from magnum_capi_driver.sandbox.controllers.core import admission
from magnum_capi_driver.sandbox.controllers.core.patches import TopologyError
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from magnum_capi_driver.sandbox.controllers.objects import compact, name, overlay, reference
from tests.scenarios.base import Scenario

ID = "00000000-0000-4000-8000-000000000000"
SUBNET = {"cidr": "10.6.0.0/24"}
INFRASTRUCTURE = {
    "identityRef": {"name": "cloud", "cloudName": "openstack", "region": "one"},
    "managedSubnets": [SUBNET],
    "managedSecurityGroups": {"allowAllInClusterTraffic": True},
    "apiServerLoadBalancer": {"enabled": True},
    "tags": ["first"],
}
INFRASTRUCTURE_CHANGES = (
    {"identityRef": {"name": "another"}},
    {"identityRef": {"region": "two"}},
    {"managedSubnets": [SUBNET | {"dnsNameservers": ["192.0.2.53"]}]},
    {"managedSubnets": [{"cidr": "10.7.0.0/24"}]},
    {"managedSecurityGroups": {"allowAllInClusterTraffic": False}},
    {"managedSecurityGroups": None},
    {"apiServerLoadBalancer": {"allowedCIDRs": ["192.0.2.0/24"]}},
    {"apiServerLoadBalancer": {"enabled": False}},
    {"apiServerLoadBalancer": {"provider": "ovn"}},
    {"apiServerFloatingIP": "192.0.2.1"},
    {"disableAPIServerFloatingIP": False},
    {"controlPlaneAvailabilityZones": ["az1"]},
    {"controlPlaneOmitAvailabilityZone": True},
    {"controlPlaneEndpoint": {"host": "192.0.2.1", "port": 6443}},
    {"externalNetwork": {"id": ID}},
    {"tags": ["second"]},
)


def accepts(check, *arguments, **options):
    try:
        check(*arguments, **options)
    except TopologyError:
        return False
    except ApiError as error:
        # The definition itself holds a few of the rules.
        if not re.search("admission webhook|is immutable", str(error)):
            raise
        return False
    return True


class AdmissionTest(Scenario):
    def new(self, kind, spec):
        """Controllers leave alone an object that belongs to no Cluster."""
        metadata = {"name": self.unique("admission")}
        body = {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": metadata}
        return KINDS[kind].path("default"), body | {"spec": spec}

    def test_the_same_infrastructure_fields_are_frozen(self):
        api, (path, body) = self.kube.api, self.new("OpenStackCluster", INFRASTRUCTURE)
        old = api.request("POST", path, body)
        path += f"/{name(old)}"
        self.addCleanup(api.request, "DELETE", path)
        verdicts = set()
        for change in INFRASTRUCTURE_CHANGES:
            new = old | {"spec": compact(overlay(old["spec"], change))}
            verdicts.add(real := accepts(api.request, "PUT", path, new, dry_run=True))
            self.assertEqual(real, accepts(admission.check_infrastructure, old, new), change)
        self.assertEqual({True, False}, verdicts)

    def test_the_same_control_plane_sizes_are_refused(self):
        machines = {"spec": {"infrastructureRef": reference("OpenStackMachineTemplate", "any")}}
        accepted = set()
        for replicas in range(5):
            for surge in (0, 1):
                strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge}}
                spec = {"version": "v1.33.5", "machineTemplate": machines, "replicas": replicas}
                path, body = self.new(
                    "KubeadmControlPlane", spec | {"rollout": {"strategy": strategy}}
                )
                real = accepts(self.kube.api.request, "POST", path, body, dry_run=True)
                self.assertEqual(real, accepts(admission.check_control_plane, body), body)
                accepted |= {(replicas, surge)} if real else set()
        self.assertEqual({(1, 1), (3, 0), (3, 1)}, accepted)
