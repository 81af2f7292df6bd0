"""Everything that the cloud holds: collections of JSON items, and what tests asked of it."""

import threading
import time
import uuid
from collections import defaultdict
from typing import Any

Item = dict[str, Any]


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Collection(dict[str, Item]):
    """Items by id, oldest first."""

    def add(self, fields: Item) -> Item:
        item = {"created_at": now(), "updated_at": now(), **fields}
        item["id"] = item.get("id") or str(uuid.uuid4())
        self[item["id"]] = item
        return item

    def where(self, **wanted: Any) -> list[Item]:
        return [item for item in self.values() if all(item[k] == v for k, v in wanted.items())]

    def remove(self, **wanted: Any) -> None:
        for item in self.where(**wanted):
            del self[item["id"]]


class Cloud(defaultdict[str, Collection]):
    """Collections by kind, such as ``cloud["ports"]``."""

    def __init__(self) -> None:
        super().__init__(Collection)
        self.quotas: dict[str, dict[str, int]] = defaultdict(dict)
        self.rules = Collection()
        self.requests: list[Item] = []
        self.attachments: dict[str, list[Item]] = defaultdict(list)
        self.known_users: set[str] = set()
        self.outages: list[str] = []
        # Held while a call is handled.
        self.lock = threading.Condition()

    def record_outage(self, server_id: str) -> None:
        self.outages.append(server_id)
        self.lock.notify_all()
