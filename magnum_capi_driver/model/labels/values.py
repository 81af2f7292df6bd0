"""Parsers for label values. Each accepts a value as people type it, and gives one clean form."""

import ipaddress
import re
from typing import TypeVar
from urllib.parse import urlsplit

from oslo_utils import strutils

from magnum_capi_driver.model import versions
from magnum_capi_driver.model.labels.label import Parser

T = TypeVar("T")


def integer(minimum: int = 0, maximum: int = 1_000_000) -> Parser[int]:
    def convert(text: str) -> int:
        number = int(text)
        if not minimum <= number <= maximum:
            raise ValueError(text)
        return number

    return Parser(f"a whole number from {minimum} to {maximum}", convert)


def choice(*options: str) -> Parser[str]:
    """Accept an option in any case and with `-` for `_`, and give it as it is spelled here."""
    spellings = {_folded(option): option for option in options}

    def convert(text: str) -> str:
        if _folded(text) not in spellings:
            raise ValueError(text)
        return spellings[_folded(text)]

    return Parser(f"one of {', '.join(options)}", convert)


def matching(pattern: str, allowed: str, *, lower: bool = False) -> Parser[str]:
    compiled = re.compile(pattern, re.ASCII)

    def convert(text: str) -> str:
        text = text.lower() if lower else text
        if not compiled.fullmatch(text):
            raise ValueError(text)
        return text

    return Parser(allowed, convert)


def list_of(
    item: Parser[T], *, separators: str = r"[,;\s]", ordered: bool = True
) -> Parser[tuple[T, ...]]:
    """Drop repeats. Sort a list whose order means nothing, so that reordering is no change."""

    def convert(text: str) -> tuple[T, ...]:
        items = dict.fromkeys(item(part) for part in re.split(separators, text) if part.strip())
        if not items:
            raise ValueError(text)
        return tuple(items if ordered else sorted(items, key=str))

    return Parser(f"a list with commas, each {item.allowed}", convert)


def or_none(parser: Parser[T]) -> Parser[T | None]:
    """Let `none` switch a default off, which an empty value cannot do."""
    return Parser(
        f"{parser.allowed}, or none", lambda text: None if text.lower() == "none" else parser(text)
    )


def show(value: object) -> str:
    """Return text that parses to the value."""
    if isinstance(value, tuple):
        return ",".join(map(show, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _folded(text: str) -> str:
    return text.lower().replace("_", "-")


def _boolean(text: str) -> bool:
    return bool(strutils.bool_from_string(text, strict=True))


def _line(text: str) -> str:
    if not text.isprintable() or len(text) > 255:
        raise ValueError(text)
    return text


def _https_url(text: str) -> str:
    url = urlsplit(text)
    if url.scheme != "https" or not url.hostname or url.username or url.query or url.fragment:
        raise ValueError(text)
    if " " in text or not text.isprintable() or url.port == 0:
        raise ValueError(text)
    return text


def _certificate_name(text: str) -> str:
    try:
        return IP_ADDRESS(text)
    except ValueError:
        return ("*." if text.startswith("*.") else "") + DNS_NAME(text.removeprefix("*."))


_DNS_PART = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_DOMAIN = matching(rf"(?=.{{1,253}}$){_DNS_PART}(\.{_DNS_PART})*", "a DNS name", lower=True)
_REPOSITORY = matching(
    r"[a-z0-9][a-z0-9._-]*(:[0-9]{1,5})?(/[a-z0-9][a-z0-9._-]*)*",
    "a registry's host with an optional port and path, without a scheme",
    lower=True,
)

BOOLEAN = Parser("true or false", _boolean)
TEXT = Parser("one line of at most 255 characters", _line)
VERSION = Parser("a version with major, minor and patch", versions.normalize)
IP_ADDRESS = Parser("an IP address", lambda text: str(ipaddress.ip_address(text)))
CIDR = Parser(
    "an IPv4 range in CIDR form", lambda text: str(ipaddress.IPv4Network(text, strict=False))
)
DNS_NAME = Parser(_DOMAIN.allowed, lambda text: _DOMAIN(text.removesuffix(".")))
CERTIFICATE_NAME = Parser("a DNS name or an IP address", _certificate_name)
HTTPS_URL = Parser("an https URL without user, query or fragment", _https_url)
REPOSITORY = Parser(_REPOSITORY.allowed, lambda text: _REPOSITORY(text.rstrip("/")))
