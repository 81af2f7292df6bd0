"""The create, list, show, update and delete calls that Neutron and Octavia have in common."""

import copy
from typing import Any

from . import quotas
from .api import Api, Call
from .errors import Refusal
from .paging import listing
from .store import Item, now

NOT_FILTERS = {"limit", "marker", "fields", "sort_key", "sort_dir", "page_reverse"}


class Resource:
    """One kind of item. Subclasses add its defaults and its rules."""

    name: str
    defaults: Item = {}
    over_quota_status = 409

    def __init__(self) -> None:
        self.kind = f"{self.name}s"

    def serve(self, api: Api, path: str) -> None:
        api.route("GET", path)(self._index)
        api.route("POST", path, 201)(self._create)
        api.route("GET", f"{path}/<id>")(self._show)
        api.route("PUT", f"{path}/<id>")(self._update)
        api.route("DELETE", f"{path}/<id>", 204)(self._delete)
        api.route("PUT", f"{path}/<id>/tags")(self._tag)

    def add(self, call: Call, asked: Item) -> Item:
        project_id = call.project(asked.get("project_id") or asked.get("tenant_id"))
        if self.name in quotas.QUOTAS and quotas.exceeded(call.cloud, project_id, **{self.name: 1}):
            message = f"Quota exceeded for resources: ['{self.name}']."
            raise Refusal(self.over_quota_status, message, "OverQuota")
        if any(len(asked.get(key) or "") > 255 for key in ("name", "description")):
            raise Refusal(400, "Invalid input: a value exceeds maximum length of 255.")
        item = {
            "name": "",
            "description": "",
            "tags": [],
            "admin_state_up": True,
            **copy.deepcopy(self.defaults),
            **{key: value for key, value in asked.items() if value is not None},
            "project_id": project_id,
            "tenant_id": project_id,
            "revision_number": 1,
        }
        self.prepare(call, item)
        item = call.cloud[self.kind].add(item)
        self.added(call, item)
        return item

    def prepare(self, call: Call, item: Item) -> None:
        """Check and complete an item before it is stored."""

    def added(self, call: Call, item: Item) -> None:
        """Make what comes with a new item."""

    def change(self, call: Call, item: Item, asked: Item) -> None:
        item.update(asked)

    def release(self, call: Call, item: Item) -> None:
        """Refuse to delete an item that is in use, or remove what goes with it."""

    def derived(self, call: Call, item: Item) -> Item:
        """The fields that are computed from other items."""
        return {}

    def view(self, call: Call, item: Item) -> Item:
        return item | self.derived(call, item)

    def _index(self, call: Call, **parent: str) -> Item:
        filters = {key: values for key, values in call.query.lists() if key not in NOT_FILTERS}
        found = [
            self.view(call, item)
            for item in call.cloud[self.kind].where(**parent)
            if call.sees(item) and all(_matches(item, *each) for each in filters.items())
        ]
        answer = listing(call, self.kind, found)
        if fields := call.query.getlist("fields"):
            answer[self.kind] = [{k: i[k] for k in fields if k in i} for i in answer[self.kind]]
        return answer

    def _create(self, call: Call, **parent: str) -> Item:
        if self.kind in call.body:
            added = [self.add(call, asked | parent) for asked in call.body[self.kind]]
            return {self.kind: [self.view(call, item) for item in added]}
        return {self.name: self.view(call, self.add(call, call.body[self.name] | parent))}

    def _show(self, call: Call, id: str, **parent: str) -> Item:
        return {self.name: self.view(call, call.get(self.kind, id))}

    def _update(self, call: Call, id: str, **parent: str) -> Item:
        item = call.get_own(self.kind, id)
        self.change(call, item, call.body[self.name])
        item.update(updated_at=now(), revision_number=item["revision_number"] + 1)
        return self._show(call, id)

    def _delete(self, call: Call, id: str, **parent: str) -> None:
        self.release(call, call.get_own(self.kind, id))
        del call.cloud[self.kind][id]

    def _tag(self, call: Call, id: str, **parent: str) -> Item:
        call.get_own(self.kind, id)["tags"] = call.body["tags"]
        return {"tags": call.body["tags"]}


def _matches(item: Item, key: str, values: list[str]) -> bool:
    if key in ("tags", "tags-any", "not-tags", "not-tags-any"):
        present = [tag in item["tags"] for tag in ",".join(values).split(",")]
        return (any if key.endswith("any") else all)(present) != key.startswith("not")
    if key == "fixed_ips":
        pairs = [value.split("=", 1) for value in values]
        return any(all(ip.get(k) == v for k, v in pairs) for ip in item["fixed_ips"])
    if key not in item:
        raise Refusal(400, f"['{key}'] is invalid attribute for filtering")
    actual: Any = item[key]
    if isinstance(actual, bool):
        return str(actual).lower() in [value.lower() for value in values]
    return any(str(each) in values for each in (actual if isinstance(actual, list) else [actual]))
