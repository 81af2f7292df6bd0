"""Delete objects whose owners are gone, as kube-controller-manager would."""

from magnum_capi_driver.sandbox.controllers.api import ApiError, Json
from magnum_capi_driver.sandbox.controllers.kinds import KINDS
from magnum_capi_driver.sandbox.controllers.objects import deleting, namespace, owners, uid
from magnum_capi_driver.sandbox.controllers.scope import Controller, Scope


def collect(scope: Scope, obj: Json) -> None:
    if deleting(obj):
        return
    living = [owner for owner in owners(obj) if _exists(scope, owner, namespace(obj))]
    if living == owners(obj):
        return
    if living:
        scope.update(obj, {"metadata": {"ownerReferences": living}})
    else:
        scope.delete(obj)


def _exists(scope: Scope, owner: Json, inside: str) -> bool:
    if owner["kind"] not in KINDS:
        return True
    cached = scope.get(owner["kind"], owner["name"])
    if cached and uid(cached) == owner["uid"]:
        return True
    # A new owner may not have come through its watch yet.
    path = f"{KINDS[owner['kind']].path(inside)}/{owner['name']}"
    try:
        return bool(uid(scope.store.api.request("GET", path)) == owner["uid"])
    except ApiError as error:
        if error.code != 404:
            raise
        return False


CONTROLLERS: list[Controller] = [(kind, collect) for kind in KINDS]
