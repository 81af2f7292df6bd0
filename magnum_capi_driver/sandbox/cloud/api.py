"""What a service is made of: routes, versions, and the call that a handler is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from typing import Any, NamedTuple, TypeVar

from werkzeug.datastructures import MultiDict
from werkzeug.routing import Rule

from .errors import Refusal
from .identity import Caller
from .store import Cloud, Item

Handler = TypeVar("Handler", bound=Callable[..., Any])
Version = tuple[int, int]
PUBLIC_FLAGS = ("shared", "router:external", "is_public")


def truthy(text: str | None) -> bool:
    return (text or "").lower() in ("1", "true", "yes")


@dataclass
class Call:
    cloud: Cloud
    caller: Caller = field(default_factory=Caller)
    origin: str = ""
    path: str = ""
    query: MultiDict[str, str] = field(default_factory=MultiDict)
    body: Any = None
    version: Version = (0, 0)

    def owns(self, item: Item) -> bool:
        return self.caller.is_admin or item["project_id"] == self.caller.project_id

    def was_granted(self, item: Item) -> bool:
        return self.caller.project_id in item.get("granted_to", ())

    def sees(self, item: Item) -> bool:
        return (
            self.owns(item)
            or any(item.get(flag) for flag in PUBLIC_FLAGS)
            or self.was_granted(item)
            or item.get("visibility") in ("public", "community")
        )

    def visible(self, kind: str) -> list[Item]:
        return [item for item in self.cloud[kind].values() if self.sees(item)]

    def scoped(self, kind: str, flag: str = "all_tenants") -> list[Item]:
        """Nova and Cinder list the token's project, for an admin too, unless asked for all."""
        if self.caller.is_admin and truthy(self.query.get(flag)):
            project = self.query.get("project_id") or self.query.get("tenant_id")
            return self.cloud[kind].where(project_id=project) if project else self.visible(kind)
        return self.cloud[kind].where(project_id=self.caller.project_id)

    def get(self, kind: str, id: str, missing: int = 404) -> Item:
        item = self.cloud[kind].get(id)
        if item is None or not self.sees(item):
            noun = kind.removesuffix("s").title().replace("_", "")
            raise Refusal(missing, f"{noun} {id} could not be found.", f"{noun}NotFound")
        return item

    def get_own(self, kind: str, id: str) -> Item:
        item = self.get(kind, id)
        if not self.owns(item):
            self.require_admin(f"changing {kind} of another project")
        return item

    def require_admin(self, action: str) -> None:
        if not self.caller.is_admin:
            raise Refusal(403, f"Policy does not allow {action}.", "PolicyNotAuthorized")

    def project(self, named: str | None) -> str:
        """The project that the request is about: only an admin may name another."""
        if named and named != self.caller.project_id:
            self.require_admin("acting for another project")
        return named or self.caller.project_id


class Route(NamedTuple):
    handler: Callable[..., Any]
    status: int
    anonymous: bool


@dataclass(frozen=True)
class Microversions:
    service: str
    lowest: Version
    highest: Version
    legacy_header: str = ""

    def negotiate(self, headers: Message) -> Version:
        service, _, asked = headers.get("OpenStack-API-Version", "").partition(" ")
        if service != self.service:
            asked = headers.get(self.legacy_header, "")
        if asked in ("", "latest"):
            return self.highest if asked else self.lowest
        major, minor = map(int, asked.split("."))
        if not self.lowest <= (major, minor) <= self.highest:
            raise Refusal(406, f"Version {asked} is not supported by the API.")
        return major, minor

    def headers(self, version: Version) -> dict[str, str]:
        text = "{}.{}".format(*version)
        legacy = {self.legacy_header: text} if self.legacy_header else {}
        return {"OpenStack-API-Version": f"{self.service} {text}", **legacy}


@dataclass
class Api:
    root: str
    bases: tuple[str, ...]
    error_body: Callable[[Refusal], Item]
    microversions: Microversions | None = None
    rules: list[Rule] = field(default_factory=list)

    def route(
        self, method: str, path: str, status: int = 200, anonymous: bool = False
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            for base in self.bases:
                self._add(method, base + path, Route(handler, status, anonymous))
            return handler

        return register

    def publish_version(self, id: str, root_status: int = 200) -> None:
        """Serve the documents from which clients discover the API."""

        def version(call: Call) -> Item:
            link = {"rel": "self", "href": f"{call.origin}{self.root}{self.bases[0]}/"}
            found = {"id": id, "status": "CURRENT", "links": [link]}
            if self.microversions:
                found["min_version"] = "{}.{}".format(*self.microversions.lowest)
                found["version"] = "{}.{}".format(*self.microversions.highest)
            return found

        self._add("GET", "", Route(lambda call: {"versions": [version(call)]}, root_status, True))
        self.route("GET", "", anonymous=True)(lambda call: {"version": version(call)})

    def _add(self, method: str, path: str, route: Route) -> None:
        self.rules.append(Rule(self.root + path, methods=[method], endpoint=route))
