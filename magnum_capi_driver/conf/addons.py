"""Options for where add-ons come from, and in which versions."""

import re
from pathlib import Path

from magnum import conf as magnum_conf
from oslo_config import cfg, types

from magnum_capi_driver.model.addons import Site, catalogue
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.labels import values
from magnum_capi_driver.model.labels.label import Parser

GROUP = cfg.OptGroup("capi_topology_addons", title="Add-ons of the Cluster API topology driver")

OPTIONS: list[cfg.Opt] = [
    cfg.StrOpt(
        "chart_repository",
        help="An https:// or oci:// repository that holds every add-on's chart, in place of each "
        "chart's own. A cluster keeps the address that its required add-ons were installed from, "
        "because changing it would reinstall them.",
    ),
    cfg.StrOpt(
        "image_prefix",
        help="Registry and path that take the place of every image's registry, such as "
        "registry.example.com/mirror. It is the default of the label container_infra_prefix, and "
        "the only setting that moves the autoscaler's image.",
    ),
    cfg.Opt(
        "versions",
        type=types.Dict(),
        default={},
        help="Versions in place of the driver's, for all Kubernetes releases or for one, such as "
        "calico:3.31.5,cinder-csi@1.33:2.33.0. A cluster gets them with its next upgrade. The "
        f"add-ons are {', '.join(catalogue.VERSIONED)}.",
    ),
]

_URL = values.matching(r"(https?|oci)://[^\s@?#]+", "an https or oci URL without credentials")
_KEY = re.compile(rf"({'|'.join(catalogue.VERSIONED)})(@1\.[0-9]+)?")


def site() -> Site:
    options = cfg.CONF[GROUP.name]
    policy = Path(magnum_conf.CONF.kubernetes.keystone_auth_default_policy or "")
    return Site(
        chart_repository=_read(
            "chart_repository", _URL, (options.chart_repository or "").rstrip("/")
        ),
        image_prefix=_read("image_prefix", values.REPOSITORY, options.image_prefix),
        versions=dict(_version(key, text) for key, text in options.versions.items()),
        keystone_policy=policy.read_text() if policy.is_file() else None,
    )


def _read(option: str, parse: Parser[str], text: str | None) -> str | None:
    try:
        return parse(text) if text else None
    except ValueError:
        raise _misconfigured(option, f"It must be {parse.allowed}.") from None


def _version(key: str, text: str) -> tuple[str, str]:
    key = key.lower().replace("_", "-").replace("@v", "@")
    version = _read("versions", values.VERSION, text)
    if not (version and _KEY.fullmatch(key)):
        known = ", ".join(catalogue.VERSIONED)
        raise _misconfigured("versions", f"{key!r} must be one of {known}, with a version.")
    return key, version


def _misconfigured(option: str, detail: str) -> Refusal:
    return Refusal(
        f"The site's option [{GROUP.name}] {option} is wrong: ask the operator to correct it",
        detail,
    )
