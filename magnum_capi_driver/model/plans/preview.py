"""An upgrade in words: what changes, and what stays although the template says otherwise."""

from dataclasses import replace

from magnum_capi_driver.model import columns, labels, merge
from magnum_capi_driver.model.differences import Difference, between, flatten
from magnum_capi_driver.model.plans import rules
from magnum_capi_driver.model.record import Group, Record
from magnum_capi_driver.model.rows import Columns, Template


def differences(before: Record, after: Record, template: Template) -> list[Difference]:
    found = between("cluster", _cluster_values(before), _cluster_values(after))
    found += _kept_in_cluster(after, template)
    for group in after.groups:
        old = before.group(group.uuid) or group
        found += between(group.name, _group_values(before, old), _group_values(after, group))
        found += _kept_in_group(after, group)
    return found


def _cluster_values(record: Record) -> Columns:
    return {
        "version": record.version,
        **columns.cluster_spec(record),
        "dns_nameserver": ",".join(record.dns_nameservers) or None,
        "insecure_registry": record.insecure_registry,
        **{f"default {name}": value for name, value in record.defaults.items()},
    }


def _group_values(record: Record, group: Group) -> Columns:
    own = {key: value for key, value in (group.labels or {}).items() if key in group.own_labels}
    return {**columns.group_spec(record, group), "labels": own, "version": group.version}


def _kept_in_cluster(record: Record, template: Template) -> list[Difference]:
    has = columns.cluster_spec(record)
    offered = {name: getattr(template, name) for name in has if name != "cluster_template_id"}
    own = {*record.own_fields, *record.own_labels} - {rules.WHOLE_LABELS}
    pinned, values = merge.pinned(record.labels), flatten(has)
    kept = []
    for difference in between("cluster", offered, {name: has[name] for name in offered}):
        name = labels.canonical(difference.name.removeprefix("label "))
        value = values.get(difference.name)
        if name in own:
            why = (
                "it is named in keep_on_upgrade"
                if name in pinned
                else "the user chose it"
                if value is not None
                else "the user left it out"
            )
            because = f"{why}; the template has {difference.before or 'none'}"
            kept.append(replace(difference, before=value, kept_because=because))
    return kept


def _kept_in_group(record: Record, group: Group) -> list[Difference]:
    values = flatten(_group_values(record, group))
    own = [*group.own_fields, *(f"label {name}" for name in group.own_labels)]
    kept = [(name, "the user chose it for this group") for name in own if name in values]
    if record.holds(group):
        kept.append(("version", "the group has an image of its own; upgrade it with --nodegroup"))
    return [Difference(group.name, name, values[name], values[name], why) for name, why in kept]
