"""Small forms that several specs share."""

import base64

from magnum_capi_driver.model.errors import Refusal
from magnum_capi_driver.model.kinds import Json

# Limits of Cluster API's schema. Admission cannot check them inside a variable, and a value past
# one would stop all reconciling of the cluster.
MAX_FILE = 10240
MAX_ARGUMENT = 1024
MAX_ITEMS = 99


def present(**fields: object) -> Json:
    """Leave out what is unset, empty or false: upstream refuses most empty values."""
    return {name: value for name, value in fields.items() if value}


def arguments(values: dict[str, str]) -> list[Json]:
    for name, value in values.items():
        if len(value) > MAX_ARGUMENT:
            raise Refusal(
                f"The value for Kubernetes' option {name} exceeds {MAX_ARGUMENT} characters: "
                "shorten it"
            )
    return [{"name": name, "value": value} for name, value in values.items()]


def file(path: str, text: str, permissions: str = "0644") -> Json:
    """Encode the text, so that neither YAML nor cloud-init's Jinja reads anything into it."""
    content = base64.b64encode(text.encode()).decode()
    if len(content) > MAX_FILE:
        raise Refusal(
            "A setting is too long for the file that carries it to the nodes: shorten it",
            f"The file is {path}, and it can hold {MAX_FILE * 3 // 4} bytes.",
        )
    return {
        "path": path,
        "owner": "root:root",
        "permissions": permissions,
        "encoding": "base64",
        "content": content,
    }
