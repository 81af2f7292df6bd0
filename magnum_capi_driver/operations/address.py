"""Moving the API's floating IP off a control-plane machine that waits on our pre-drain hook.

The address moves first and the hook is lifted second, so a restart in between repeats nothing.
"""

import time

from oslo_log import log

from magnum_capi_driver.cloud import floating_ips
from magnum_capi_driver.conf import CONF
from magnum_capi_driver.kube import client
from magnum_capi_driver.model import kinds, names, network
from magnum_capi_driver.model.observed import Observed
from magnum_capi_driver.model.record import Record
from magnum_capi_driver.operations import credentials

LOG = log.getLogger(__name__)


def hand_over(record: Record, observed: Observed) -> None:
    stored = credentials.read(record.namespace, record.name)
    access = credentials.unattended(stored, record.project_id)
    wanted = record.network.api_floating_ip
    found = floating_ips.find(access, floating_ip_address=wanted) if wanted else []
    holder = floating_ips.server_of(access, found[0]) if found else None
    patience = CONF.capi_topology.progress_timeout
    plan = network.handover(record, observed, holder, time.time(), patience)
    if found and plan.successor:
        if not floating_ips.move(access, found[0], str(plan.successor.server_id)):
            return
        LOG.info("Moved %s of cluster %s to %s", wanted, record.uuid, plan.successor.name)
    lifted = {"metadata": {"annotations": {names.ADDRESS_HOOK: None}}}
    for machine in plan.released:
        client.connect().patch(kinds.MACHINE, record.namespace, machine.name, lifted)
