"""Parsers for names that Kubernetes defines. A wrong one would keep a component from starting."""

import ipaddress

from magnum_capi_driver.model.labels import values
from magnum_capi_driver.model.labels.label import Parser

ECDHE_SUITES = tuple(
    f"TLS_ECDHE_{key}_WITH_{cipher}"
    for cipher in ("AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305")
    for key in ("ECDSA", "RSA")
)
_OTHER_SUITES = """
    TLS_AES_128_GCM_SHA256 TLS_AES_256_GCM_SHA384 TLS_CHACHA20_POLY1305_SHA256
    TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256
    TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256
    TLS_ECDHE_ECDSA_WITH_RC4_128_SHA TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA
    TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256
    TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256
    TLS_ECDHE_RSA_WITH_RC4_128_SHA TLS_RSA_WITH_3DES_EDE_CBC_SHA TLS_RSA_WITH_AES_128_CBC_SHA
    TLS_RSA_WITH_AES_128_CBC_SHA256 TLS_RSA_WITH_AES_128_GCM_SHA256 TLS_RSA_WITH_AES_256_CBC_SHA
    TLS_RSA_WITH_AES_256_GCM_SHA384 TLS_RSA_WITH_RC4_128_SHA
"""
_PLUGINS = """
    AlwaysAdmit AlwaysPullImages CertificateApproval CertificateSigning
    CertificateSubjectRestriction ClusterTrustBundleAttest DefaultIngressClass DefaultStorageClass
    DefaultTolerationSeconds DenyServiceExternalIPs ExtendedResourceToleration
    LimitPodHardAntiAffinityTopology LimitRanger MutatingAdmissionPolicy MutatingAdmissionWebhook
    NamespaceAutoProvision NamespaceExists NamespaceLifecycle NodeRestriction
    OwnerReferencesPermissionEnforcement PersistentVolumeClaimResize PodNodeSelector PodSecurity
    PodTolerationRestriction PodTopologyLabels Priority ResourceQuota RuntimeClass ServiceAccount
    StorageObjectInUseProtection TaintNodesByCondition ValidatingAdmissionPolicy
    ValidatingAdmissionWebhook
"""
SUITES = (*ECDHE_SUITES, *_OTHER_SUITES.split())
ADMISSION_PLUGINS = tuple(_PLUGINS.split())
# The minor release that brought a plugin, for those that are younger than the oldest we run.
PLUGIN_SINCE = {"MutatingAdmissionPolicy": 32, "PodTopologyLabels": 33}

_SUITE_LIST = values.list_of(values.choice(*SUITES), ordered=False)


def _suites(text: str) -> tuple[str, ...]:
    suites = _SUITE_LIST(text)
    # Go's HTTP/2 server does not start without one of these two.
    if not set(suites) & set(ECDHE_SUITES[:2]):
        raise ValueError(text)
    return suites


def _range(shortest: int, longest: int) -> Parser[str]:
    def convert(text: str) -> str:
        network = ipaddress.IPv4Network(values.CIDR(text))
        if not shortest <= network.prefixlen <= longest:
            raise ValueError(text)
        return str(network)

    return Parser(f"an IPv4 range in CIDR form, from /{shortest} to /{longest}", convert)


CIPHER_SUITES = Parser(
    f"a list of Go's cipher suite names that includes {ECDHE_SUITES[1]} or its ECDSA twin", _suites
)
PLUGINS = Parser(
    "a list of admission plugins that Kubernetes has and that need no configuration file",
    values.list_of(values.choice(*ADMISSION_PLUGINS), ordered=False),
)
# The limits are kubeadm's: each node gets a /24, and there are at most 2**20 Service addresses.
POD_RANGE = _range(8, 23)
SERVICE_RANGE = _range(12, 28)
NODE_RANGE = _range(8, 29)
