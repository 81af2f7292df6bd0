"""The driver's prerequisites, each as a named check with its remedy."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from oslo_config import cfg

from magnum_capi_driver.kube import errors
from magnum_capi_driver.model.errors import Refusal, Unavailable
from magnum_capi_driver.operations.check import management, site
from magnum_capi_driver.operations.check.outcome import Outcome, Result

__all__ = ["Outcome", "Result", "run"]


class Check(NamedTuple):
    name: str
    run: Callable[[], Outcome]
    needs: tuple[str, ...] = ()


CHECKS = (
    Check("options", site.options),
    Check("database", site.database),
    Check("service user", site.service_user),
    Check("drivers", site.drivers, needs=("database",)),
    Check("templates", site.templates, needs=("service user", "drivers")),
    Check("kubeconfig", management.connection),
    Check("permissions", management.permissions, needs=("kubeconfig",)),
    Check("CRDs", management.definitions, needs=("permissions",)),
    Check("controllers", management.controllers, needs=("permissions",)),
    Check("topology gate", management.topology_gate, needs=("CRDs",)),
    Check("add-on provider", management.addon_provider, needs=("permissions",)),
)


def run() -> Iterator[tuple[str, Outcome]]:
    """Change nothing, and skip a check whose failure would only repeat another's."""
    unmet: set[str] = set()
    for check in CHECKS:
        if blockers := [name for name in check.needs if name in unmet]:
            outcome = Outcome(Result.SKIPPED, f"Needs: {', '.join(blockers)}")
        else:
            outcome = _attempt(check)
        if blockers or outcome.result is Result.FAILURE:
            unmet.add(check.name)
        yield check.name, outcome


def _attempt(check: Check) -> Outcome:
    try:
        return check.run()
    except (Refusal, Unavailable, errors.Rejected, cfg.Error) as error:
        return Outcome(Result.FAILURE, str(error), "Correct that, and check again")
