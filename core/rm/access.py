"""Who may submit to a queue, and who may change an application. Without `yarn.acl.enable`, anyone may."""

from clew.core.config import acls
from clew.core.rm.settings import rm_config
from clew.core.scheduler.protocol import Refusal
from clew.core.scheduler.registry import scheduler_of
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import App
from clew.events import commands


def check_submission(cluster: Cluster, user: str, app_id: str, queue: str) -> None:
    if not _may(cluster, user, queue, administer=False):
        raise _denied(f"User {user} does not have permission to submit {app_id} to queue {queue}")


def check_change(cluster: Cluster, user: str, app: App) -> None:
    """Its owner may, and an admin of the cluster or of its queue. The RM's own user is an admin."""
    if (access := rm_config(cluster).access) is None or user in (app.user, commands.DEFAULT_USER):
        return
    is_admin = acls.allows(access.admins, user, access.groups.get(user, ()))
    if not is_admin and not _may(cluster, user, app.queue or ROOT, administer=True):
        raise _denied(f"User {user} cannot perform operation MODIFY_APP on {app.id}")


def check_move(cluster: Cluster, user: str, app: App, queue: str) -> None:
    if not _may(cluster, user, queue, administer=False):
        raise _denied(f"User {user} cannot submit applications to target queue {queue} while moving {app.id}")


def _may(cluster: Cluster, user: str, queue: str, administer: bool) -> bool:
    """Whoever administers a queue may submit to it. One that cannot exist is left for the scheduler to reject."""
    if (access := rm_config(cluster).access) is None:
        return True
    lists = scheduler_of(cluster).queue_acls(cluster, queue)
    granting = [acl for submit, admin in lists for acl in ([admin] if administer else [admin, submit])]
    return not lists or any(acls.allows(acl, user, access.groups.get(user, ())) for acl in granting)


def _denied(message: str) -> Refusal:
    return Refusal("YarnException", f"org.apache.hadoop.security.AccessControlException: {message}")
