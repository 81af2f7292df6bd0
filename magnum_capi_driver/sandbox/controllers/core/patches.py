"""A ClusterClass's variables and inline JSON patches. Of Go templates, only the trivial forms."""

import copy
import fnmatch
import json
import re
from typing import Any

import jsonpatch
import jsonpointer
import yaml

from magnum_capi_driver.sandbox.controllers.api import Json
from magnum_capi_driver.sandbox.controllers.objects import dig, pick

ACTION = re.compile(
    r"\{\{\s*if\s+\.(?P<test>[\w.]+)\s*\}\}true\{\{\s*end\s*\}\}|\{\{\s*\.(?P<value>[\w.]+)\s*\}\}"
)


class TopologyError(Exception):
    """The topology cannot be reconciled as it is."""


def expand(template: str, values: Json) -> str:
    if "{{" in ACTION.sub("", template):
        raise TopologyError(f"the sandbox cannot run the Go template {template!r}")

    def replace(action: re.Match[str]) -> str:
        if action["test"]:
            return "true" if dig(values, action["test"]) else ""
        value = dig(values, action["value"], "<no value>")
        if isinstance(value, dict | list):
            raise TopologyError(f"{action[0]} is not a scalar, and Go would not print it as YAML")
        return value if isinstance(value, str) else json.dumps(value)

    return ACTION.sub(replace, template)


def variable_values(cluster_class: Json, given: list[Json], overrides: bool = False) -> Json:
    """Check and default a Cluster's variables. Overrides may leave any variable out."""
    declared = {variable["name"]: variable for variable in dig(cluster_class, "spec.variables", [])}
    values: Json = {variable["name"]: variable["value"] for variable in given}
    if unknown := sorted(values.keys() - declared.keys()):
        raise TopologyError(f'variable "{unknown[0]}" is not defined in the ClusterClass')
    schemas = {
        key: variable["schema"]["openAPIV3Schema"]
        for key, variable in declared.items()
        if key in values or not overrides
    }
    values = dict(_defaulted(values, {"properties": schemas}))
    for key in schemas:
        if declared[key].get("required") and key not in values:
            raise TopologyError(f'required variable "{key}" must be set')
    return values


def _defaulted(value: Any, schema: Json) -> Any:
    if isinstance(value, list):
        return [_defaulted(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields = schema.get("properties", {})
    defaults = {key: field["default"] for key, field in fields.items() if "default" in field}
    return {key: _defaulted(item, fields.get(key, {})) for key, item in (defaults | value).items()}


def patched(template: Json, cluster_class: Json, values: Json, role: str, worker: str = "") -> Json:
    """The patched `spec.template` of a template in one role, such as "controlPlane"."""
    result = {"spec": copy.deepcopy(template["spec"])}
    for patch in dig(cluster_class, "spec.patches", []):
        try:
            if "external" in patch:
                raise TopologyError("the sandbox runs no extensions")
            operations = [
                operation
                for definition in patch["definitions"]
                if _matches(definition["selector"], template, role, worker)
                for operation in definition["jsonPatches"]
            ]
            if operations and expand(patch.get("enabledIf", "true"), values).strip() == "true":
                resolved = [_resolved(operation, values) for operation in operations]
                jsonpatch.apply_patch(result, resolved, in_place=True)
        except (TopologyError, jsonpatch.JsonPatchException, jsonpointer.JsonPointerException) as e:
            raise TopologyError(f'failed to apply patch "{patch["name"]}": {e}') from e
    return {"spec": {}} | dict(dig(result, "spec.template", {}))


def _matches(selector: Json, template: Json, role: str, worker: str) -> bool:
    if any(selector[key] != template[key] for key in ("apiVersion", "kind")):
        return False
    wanted = selector["matchResources"].get(role)
    if isinstance(wanted, dict):
        return any(fnmatch.fnmatchcase(worker, pattern) for pattern in wanted["names"])
    return bool(wanted)


def _resolved(operation: Json, values: Json) -> Json:
    result = pick(operation, ("op", "path", "value"))
    if path := dig(operation, "valueFrom.variable"):
        pointer = "/" + re.sub(r"[.\[]", "/", path).replace("]", "")
        result["value"] = jsonpointer.resolve_pointer(values, pointer, None)
        if result["value"] is None:
            raise TopologyError(f'variable "{path}" is not set')
    elif template := dig(operation, "valueFrom.template"):
        try:
            result["value"] = yaml.load(expand(template, values), yaml.CSafeLoader)
        except yaml.YAMLError as error:
            raise TopologyError(f"the rendered template is not YAML: {error}") from error
    return copy.deepcopy(result)
