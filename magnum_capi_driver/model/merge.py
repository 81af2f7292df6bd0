"""How a cluster follows a new template, and a node group its cluster, around the user's choices."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from magnum_capi_driver.model import labels
from magnum_capi_driver.model.labels.machines import KEEP_ON_UPGRADE, KUBE_TAG

Labels = Mapping[str, str]


@dataclass(frozen=True)
class Inheritance:
    """Labels, and what the user chose among them."""

    labels: Labels
    own: tuple[str, ...]
    # The user left one of the parent's labels out, and so gave the whole set.
    whole: bool

    @classmethod
    def at_birth(cls, parent: Labels, child: Labels) -> "Inheritance":
        own = _differing(parent, child)
        return cls(child, tuple(sorted(own)), whole=bool(own - _by_name(child).keys()))

    def follow(self, old_parent: Labels, new_parent: Labels) -> "Inheritance":
        old, new = _by_name(old_parent), _by_name(new_parent)
        kept = {*self.own, *pinned(self.labels)}
        merged = {}
        for key, value in self.labels.items():
            name = labels.canonical(key)
            if name in kept and name != KUBE_TAG.name:
                merged[key] = value
            elif value != old.get(name) and labels.same(name, value, new.get(name)):
                # The user's spelling: Terraform compares text.
                merged[key] = value
            elif name in new:
                merged[key] = new[name]
        if not self.whole:
            taken = kept | _by_name(self.labels).keys()
            merged |= {
                key: value
                for key, value in new_parent.items()
                if labels.canonical(key) not in taken
            }
        own = {*self.own, *_differing(new_parent, merged)}
        return Inheritance(merged, tuple(sorted(own)), self.whole)


def pinned(cluster_labels: Labels) -> Collection[str]:
    """Return the labels and fields that the user has asked upgrades to leave alone."""
    return {labels.canonical(name) for name in labels.Settings(cluster_labels)[KEEP_ON_UPGRADE]}


def _by_name(raw: Labels) -> dict[str, str]:
    return {labels.canonical(key): value for key, value in raw.items()}


def _differing(first: Labels, second: Labels) -> set[str]:
    one, other = _by_name(first), _by_name(second)
    return {name for name in one | other if not labels.same(name, one.get(name), other.get(name))}
