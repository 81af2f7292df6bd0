"""A cluster's server groups. Nova gives them no description, so the name tells whose they are."""

from magnum_capi_driver.cloud.access import NOVA, Access
from magnum_capi_driver.cloud.service import Denied
from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.kinds import Json

# The list has no link to a next page, and the site chooses the size of a full one.
_SHORTEST_FULL_PAGE = 100


def name(cluster_name: str, topology_name: str, policy: str) -> str:
    return f"{cluster_name}-{topology_name}-{policy}"


def find(access: Access, cluster_name: str) -> dict[str, str]:
    """Return their names by id."""
    scope = {} if access.token.project_id == access.project_id else {"all_projects": "True"}
    groups: list[Json] = []
    while True:
        page = access.service(NOVA).get("os-server-groups", offset=len(groups), **scope)
        groups += page["server_groups"]
        if len(page["server_groups"]) < _SHORTEST_FULL_PAGE:
            break
    return {
        group["id"]: group["name"]
        for group in groups
        if group["project_id"] == access.project_id and group["name"].startswith(f"{cluster_name}-")
    }


def create(access: Access, name: str, policy: str) -> str:
    body = {"server_group": {"name": name, "policies": [policy]}}
    try:
        return str(access.service(NOVA).post("os-server-groups", body)["server_group"]["id"])
    except Denied as error:
        raise Refusal(
            "Nova refuses a server group: raise the project's quota of them, "
            "or set the label server_group_policies to none",
            str(error),
        ) from None


def delete(access: Access, id: str) -> None:
    access.service(NOVA).delete(f"os-server-groups/{id}")
