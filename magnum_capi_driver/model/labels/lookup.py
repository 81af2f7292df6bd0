"""Finding a label by any of its spellings, and its value among layers of raw labels."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar, cast

from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.labels import addons, machines
from magnum_capi_driver.model.labels.label import Label
from magnum_capi_driver.model.record import Group, Record

T = TypeVar("T")

ALL: Mapping[str, Label[object]] = {
    label.name: label for label in (*machines.LABELS, *addons.LABELS)
}
_BY_SPELLING = {name: label for label in ALL.values() for name in (label.name, *label.aliases)}


def spelling(key: str) -> str:
    return key.strip().lower().replace("-", "_")


def find(key: str) -> Label[object] | None:
    return _BY_SPELLING.get(key) or _BY_SPELLING.get(spelling(key))


def canonical(key: str) -> str:
    """Return the name of the label that the key means. An unknown key stays as it is."""
    label = find(key)
    return label.name if label else key


def read(label: Label[T], text: str) -> T:
    return cast(T, _read(label, text))


@lru_cache(maxsize=1024)
def _read(label: Label[object], text: str) -> object:
    try:
        return label.parse(text)
    except ValueError:
        raise Refusal(
            f"The label {label.name} must be {label.parse.allowed}, not {text[:200]!r}"
        ) from None


def same(key: str, a: str | None, b: str | None) -> bool:
    """Whether two texts mean the same for the label. An empty one is unset."""
    a, b = str(a or "").strip(), str(b or "").strip()
    label = find(key)
    if a == b or not (a and b and label):
        return a == b
    try:
        return read(label, a) == read(label, b)
    except Refusal:
        return False


class Settings:
    """Parsed label values. Later layers win, and an empty value is unset."""

    def __init__(self, *layers: Mapping[str, str]) -> None:
        self.given: dict[str, str] = {}  # the winning text, by the label's name
        for layer in layers:
            self.given.update(_known(tuple(layer.items())))

    def __getitem__(self, label: Label[T]) -> T:
        text = self.given.get(label.name)
        return label.default if text is None else read(label, text)


def settings(record: Record, group: Group | None = None) -> Settings:
    result = Settings(record.defaults, record.labels)
    if group and group.labels:
        own = Settings(group.labels).given
        result.given |= {name: text for name, text in own.items() if ALL[name].per_group}
    if record.spellings:
        result.given = {
            name: record.spellings.get(f"{name}={text}", text)
            for name, text in result.given.items()
        }
    return result


@lru_cache(maxsize=256)
def _known(raw: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    spelled = {spelling(key): text for key, value in raw if (text := str(value).strip())}
    labels = {_BY_SPELLING[key] for key in spelled if key in _BY_SPELLING}
    return {
        label.name: next(spelled[key] for key in (label.name, *label.aliases) if key in spelled)
        for label in sorted(labels, key=lambda label: label.name)
    }
