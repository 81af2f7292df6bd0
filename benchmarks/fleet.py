"""Takes a few real clusters through a driver, and multiplies them into fleets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from uuid import uuid4

from benchmarks.bed import Bed
from benchmarks.drivers import NEW, OLD, Driver, Peer, Stage
from benchmarks.session import Session
from benchmarks.storage import Snapshot
from magnum_capi_driver.sandbox.processes import SandboxError


@dataclass(frozen=True)
class Shape:
    masters: int
    groups: tuple[int, ...]


SMALL, MEDIUM, BIG = Shape(1, (2,)), Shape(3, (3, 2)), Shape(3, (5, 5, 5))
MIX = (MEDIUM, SMALL, SMALL, MEDIUM, SMALL, SMALL, MEDIUM, SMALL, SMALL, BIG)
HUGE = Shape(3, (7, *[10] * 49))
# The name of the fleet that is one cluster of that shape.
LARGE = "large"

Life = dict[Stage, Snapshot]


def shapes_of(fleet: str) -> list[Shape]:
    return [HUGE] if fleet == LARGE else [MIX[at % len(MIX)] for at in range(int(fleet))]


def expect(bed: Bed, uuids: Iterable[str], column: str, wanted: str) -> None:
    rows = bed.storage.rows()
    for uuid in uuids:
        if rows[uuid][column] != wanted:
            found = f"{rows[uuid][column]} ({rows[uuid][f'{column}_reason']})"
            raise SandboxError(f"wanted the {column} {wanted}, found {found}")


class Originals:
    """One driver's templates, and a cluster of each shape as it was at each stage."""

    def __init__(self, bed: Bed, driver: Driver, shapes: Iterable[Shape]) -> None:
        self.bed = bed
        self.driver = driver
        with Session(bed, driver) as session, driver.controllers(bed):
            self.old, self.new = session.call("template", OLD), session.call("template", NEW)
            self.lives = {shape: self._live(session, shape) for shape in shapes}

    def _live(self, session: Session, shape: Shape) -> Life:
        bed, driver = self.bed, self.driver
        uuid, peer = str(uuid4()), isinstance(driver, Peer)
        life: Life = {}

        def poll(stage: Stage, status: str) -> None:
            driver.reach(bed, uuid, stage)
            objects = bed.storage.snapshot(uuid)
            session.call("poll", "status", [uuid])
            session.call("poll", "health", [uuid])
            if driver.reports_status:
                expect(bed, [uuid], "status", status)
            else:
                now = bed.storage.snapshot(uuid)
                bed.storage.change([(now, replace(now, row=now.row | {"status": status}))])
            # The end of the upgrade is kept as it was before the driver saw it.
            life[stage] = objects if stage is Stage.UPGRADED else bed.storage.snapshot(uuid)

        def first_poll() -> None:
            """Ours applies add-ons in it. A peer's fails where no controller has been yet."""
            if not peer:
                session.call("poll", "status", [uuid])

        # A peer's create takes in the groups that have rows, which saves a request for each.
        if peer:
            session.call("add_groups", uuid, self.old, shape.groups[1:], True)
        session.call("create", self.old, shape.masters, shape.groups[0], uuid)
        if not peer:
            session.call("add_groups", uuid, self.old, shape.groups[1:], False)
        first_poll()
        poll(Stage.CREATED, "CREATE_COMPLETE")
        session.call("upgrade", uuid, self.new)
        first_poll()
        poll(Stage.ROLLING, "UPDATE_IN_PROGRESS")
        poll(Stage.ROLLED_ON, "UPDATE_IN_PROGRESS")
        # Replacing many machines, one at a time, would take longer than all the rest.
        if shape in (SMALL, MEDIUM):
            poll(Stage.UPGRADED, "UPDATE_COMPLETE")
        bed.storage.remove([bed.storage.snapshot(uuid)])
        return life


class Fleet:
    """A context manager. Inside it Magnum has these clusters, all CREATE_COMPLETE at first."""

    def __init__(self, originals: Originals, name: str) -> None:
        self._storage = originals.bed.storage
        lives = {
            shape: {stage: each.only(originals.driver.reads) for stage, each in life.items()}
            for shape, life in originals.lives.items()
        }
        self._lives = [lives[shape] for shape in shapes_of(name)]
        self.members = range(len(self._lives))
        self._stages = dict.fromkeys(self.members, Stage.CREATED)
        self._uuids = [self._clone(member).uuid for member in self.members]

    def __enter__(self) -> "Fleet":
        clones = [self._clone(member) for member in self.members]
        # Shows that the first round does its work.
        clones[-1].row["health_status"] = None
        self._storage.add(clones)
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._storage.remove([self._clone(member) for member in self.members])

    def uuids(self, members: Iterable[int]) -> list[str]:
        return [self._uuids[member] for member in members]

    def move(self, members: Iterable[int], stage: Stage) -> None:
        """Put rows and objects at a stage."""
        self._storage.change([self._turn(member, stage) for member in members])

    def finish(self, members: Iterable[int]) -> None:
        """Let the controllers end the upgrade. Magnum has yet to notice."""
        self._storage.change_objects([self._turn(member, Stage.UPGRADED) for member in members])

    def stir(self, members: Iterable[int]) -> None:
        """Let one machine of each upgrading cluster change."""
        other = {Stage.ROLLING: Stage.ROLLED_ON, Stage.ROLLED_ON: Stage.ROLLING}
        self._storage.change_objects([self._turn(m, other[self._stages[m]]) for m in members])

    def _turn(self, member: int, stage: Stage) -> tuple[Snapshot, Snapshot]:
        before = self._clone(member)
        self._stages[member] = stage
        return before, self._clone(member)

    def _clone(self, member: int) -> Snapshot:
        return self._lives[member][self._stages[member]].clone(member)


def tenth(members: Sequence[int], number: int = 0) -> Sequence[int]:
    """Return the numbered tenth, or one member if there are few."""
    size = max(len(members) // 10, 1)
    start = number % (len(members) // size) * size
    return members[start : start + size]
