"""Kubernetes versions: reading them, and the steps that an upgrade may take."""

from functools import lru_cache

from semver import Version

from magnum_capi_driver.model.errors import Refusal


@lru_cache(maxsize=512)
def parse(text: str) -> Version:
    """Raise ValueError unless the text is a full version, with or without its `v`."""
    return Version.parse(text.strip().lower().removeprefix("v"))


def normalize(text: str) -> str:
    return f"v{parse(text)}"


def choose(image_version: str | None, kube_tag: str | None) -> str:
    """Return the version that an image's property and a label agree on."""
    try:
        versions = {normalize(text) for text in (image_version, kube_tag) if text}
    except ValueError:
        raise Refusal(
            "The Kubernetes version is not of the form major, minor, patch: "
            "correct the image's kube_version property",
            f"It is {image_version!r}.",
        ) from None
    if not versions:
        raise Refusal(
            "No Kubernetes version is given: "
            "set the image's kube_version property or the template's kube_tag label"
        )
    if len(versions) > 1:
        raise Refusal(
            "The kube_tag label differs from the image's kube_version: "
            "use an image of that version, or drop the label",
            f"kube_tag is {kube_tag}, and the image has {image_version}.",
        )
    return versions.pop()


def check_step(current: str, target: str) -> None:
    old, new = parse(current).finalize_version(), parse(target).finalize_version()
    detail = f"The cluster runs {current}, and the template has {target}."
    if new < old:
        raise Refusal(
            "The template has an older Kubernetes than the cluster, which cannot go back: "
            "choose a template of the same or a newer version",
            detail,
        )
    if new.major != old.major:
        raise Refusal("The template changes the major version: create a new cluster", detail)
    if new.minor > old.minor + 1:
        raise Refusal(
            f"The template skips a Kubernetes minor release ({old.minor} to {new.minor}): "
            f"upgrade to {old.minor + 1} first",
            detail,
        )
