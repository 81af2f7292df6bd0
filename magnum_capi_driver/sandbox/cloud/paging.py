"""Paging by limit and marker, which all the services share."""

from urllib.parse import urlencode

from .api import Call
from .errors import Refusal
from .store import Item


def page(call: Call, items: list[Item], default_limit: int) -> tuple[list[Item], str | None]:
    """Return the page asked for and, if it is full, the query that gives the next."""
    if marker := call.query.get("marker"):
        ids = [item["id"] for item in items]
        if marker not in ids:
            raise Refusal(400, f"marker [{marker}] not found")
        items = items[ids.index(marker) + 1 :]
    limit = int(call.query.get("limit", 0)) or default_limit
    if len(items) < limit:
        return items, None
    following = call.query.copy()
    following["marker"] = items[limit - 1]["id"]
    return items[:limit], urlencode(list(following.items(multi=True)))


def listing(call: Call, key: str, items: list[Item]) -> Item:
    found, following = page(call, items, default_limit=1000)
    if following is None:
        return {key: found}
    link = {"rel": "next", "href": f"{call.origin}{call.path}?{following}"}
    return {key: found, f"{key}_links": [link]}
