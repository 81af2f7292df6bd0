"""Copies a cluster out of Magnum's database and etcd, and back in, as a backup would.

Going round the API server keeps generations, owners and statuses exactly, and loads a thousand
clusters in seconds.
"""

import json
import re
import sqlite3
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import zip_longest
from pathlib import Path

import urllib3

from magnum_capi_driver.sandbox.controllers.api import Json

TRANSACTION_SIZE = 128
# Stands for a clone's number, which is as long. Lengths must not change: Secrets are protobuf.
MARK = "@@mark@@"


@dataclass(frozen=True)
class Snapshot:
    """One cluster at one moment: its rows, and its objects by their keys in etcd."""

    row: Json
    groups: list[Json]
    objects: dict[str, bytes]

    @property
    def uuid(self) -> str:
        return str(self.row["uuid"])

    @property
    def specs(self) -> list[Json]:
        """What the Cluster and its MachineDeployments ask for."""
        objects = self.only(("clusters", "machinedeployments")).objects
        return [json.loads(objects[key])["spec"] for key in sorted(objects)]

    def only(self, plurals: Collection[str]) -> "Snapshot":
        kept = {key: value for key, value in self.objects.items() if _plural(key) in plurals}
        return replace(self, objects=kept)

    def clone(self, number: int) -> "Snapshot":
        """Return the same cluster under another name and other ids."""
        rows, objects = self._marked
        digits = f"{number:08x}"
        row, *groups = json.loads(rows.replace(MARK, digits))
        renamed = {
            key.replace(MARK, digits): value.replace(MARK.encode(), digits.encode())
            for key, value in objects.items()
        }
        return Snapshot(row, groups, renamed)

    @cached_property
    def _marked(self) -> tuple[str, dict[str, bytes]]:
        ids = [row["uuid"] for row in [self.row, *self.groups]]
        ids += [json.loads(v)["metadata"]["uid"] for v in self.objects.values() if v[:1] == b"{"]
        parts = {each[: len(MARK)] for each in ids}
        # Our stack id holds the start of the uuid, and the peers' ends in random letters.
        if (name := self.row["stack_id"]) and self.uuid[: len(MARK)] not in name:
            parts.add(name[-len(MARK) :])
        mark = partial(re.compile("|".join(parts).encode()).sub, MARK.encode())
        objects = {mark(key.encode()).decode(): mark(value) for key, value in self.objects.items()}
        return mark(json.dumps([self.row, *self.groups]).encode()).decode(), objects


class Storage:
    def __init__(
        self, database: Path, etcd_url: str, wait_for: Callable[[set[str], str], None]
    ) -> None:
        """`wait_for` returns when the API server has these resources up to that revision."""
        self._sql = sqlite3.connect(database, timeout=60)
        self._sql.row_factory = sqlite3.Row
        self._etcd_url = etcd_url
        self._wait_for = wait_for

    def rows(self) -> dict[str, Json]:
        return {row["uuid"]: row for row in self._select("cluster")}

    def snapshot(self, uuid: str) -> Snapshot:
        [row] = self._select("cluster WHERE uuid = ?", uuid)
        objects = {}
        for batch in _batches([{"request_range": {"key": _encode(k)}} for k in self._keys(row)]):
            for response in self._etcd("txn", {"success": batch})["responses"]:
                for found in response["response_range"].get("kvs", []):
                    objects[b64decode(found["key"]).decode()] = b64decode(found["value"])
        return Snapshot(row, self._select("nodegroup WHERE cluster_id = ?", uuid), objects)

    def add(self, clusters: Sequence[Snapshot]) -> None:
        with self._sql:
            for cluster in clusters:
                self._insert("cluster", cluster.row)
                for group in cluster.groups:
                    self._insert("nodegroup", group)
        self._write({k: v for cluster in clusters for k, v in cluster.objects.items()})

    def remove(self, clusters: Sequence[Snapshot]) -> None:
        self._delete_rows(clusters)
        self._write({key: None for cluster in clusters for key in cluster.objects})

    def change_objects(self, changes: Iterable[tuple[Snapshot, Snapshot]]) -> None:
        """Write what differs between each pair, as the controllers would. The rows stay."""
        self._write(
            {
                key: new.objects.get(key)
                for old, new in changes
                for key in old.objects | new.objects
                if old.objects.get(key) != new.objects.get(key)
            }
        )

    def change(self, changes: Sequence[tuple[Snapshot, Snapshot]]) -> None:
        """Move clusters from one moment to another, rows and all."""
        self._delete_rows([old for old, _ in changes])
        self.add([replace(new, objects={}) for _, new in changes])
        self.change_objects(changes)

    def _keys(self, row: Json) -> list[str]:
        """Every driver puts the cluster's uuid or stack id in the names of its objects."""
        names = [name for name in (row["uuid"], row["stack_id"]) if name]
        everything = {"key": _encode("/"), "range_end": _encode("0"), "keys_only": True}
        keys = (
            b64decode(found["key"]).decode() for found in self._etcd("range", everything)["kvs"]
        )
        return [key for key in keys if any(name in key for name in names)]

    def _write(self, values: dict[str, bytes | None]) -> None:
        """Put or, for None, delete, and wait until the API server has seen it all."""
        by_kind = defaultdict(list)
        for key, value in values.items():
            by_kind[_plural(key)].append(
                {"request_delete_range": {"key": _encode(key)}}
                if value is None
                else {"request_put": {"key": _encode(key), "value": b64encode(value).decode()}}
            )
        # A watch resumes after a revision, so no two objects of a kind may share one.
        for batch in zip_longest(*by_kind.values()):
            operations = list(filter(None, batch))
            revision = self._etcd("txn", {"success": operations})["header"]["revision"]
        if values:
            self._wait_for(set(by_kind), revision)

    def _etcd(self, call: str, body: Json) -> Json:
        response = urllib3.request("POST", f"{self._etcd_url}/v3/kv/{call}", json=body, timeout=300)
        if response.status != 200:
            raise RuntimeError(f"etcd refused a {call}: {response.data.decode()}")
        return dict(response.json())

    def _select(self, source: str, *values: str) -> list[Json]:
        return [dict(row) for row in self._sql.execute(f"SELECT * FROM {source}", values)]

    def _insert(self, table: str, row: Json) -> None:
        marks = ", ".join(f":{column}" for column in row)
        self._sql.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", row | {"id": None}
        )

    def _delete_rows(self, clusters: Sequence[Snapshot]) -> None:
        uuids = [(cluster.uuid,) for cluster in clusters]
        with self._sql:
            self._sql.executemany("DELETE FROM cluster WHERE uuid = ?", uuids)
            self._sql.executemany("DELETE FROM nodegroup WHERE cluster_id = ?", uuids)


def _plural(key: str) -> str:
    return key.split("/")[-3]


def _encode(key: str) -> str:
    return b64encode(key.encode()).decode()


def _batches(items: list) -> Iterable[list]:
    return (items[at : at + TRANSACTION_SIZE] for at in range(0, len(items), TRANSACTION_SIZE))
