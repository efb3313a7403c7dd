"""An application's memory- and vcore-seconds, carried on from the last poll that stored them."""

from clew.core.state.entities import Container, Size
from clew.events.text.times import utc_text
from clew.web.rest.app_records import ENDED, AppRecord
from clew.web.rest.cluster_view import ClusterView


def polled_seconds(view: ClusterView, record: AppRecord) -> Size | None:
    polled, app = record.polled, view.cluster.apps.get(record.id)
    if polled is None or "memory_seconds" not in polled.data:
        return None
    memory, vcores = polled.data["memory_seconds"], polled.data.get("vcore_seconds", 0)
    if polled.data["state"] in ENDED:
        return memory, vcores
    is_restarted = (view.cluster.started or 0) > polled.ms  # The RM then counts from what it had saved.
    if app is None or record.state in ENDED or not app.books_known or is_restarted or view.cluster.polls.failed_ms:
        return None
    since = "app = ? AND coalesce(ended, ?2) >= ?2 AND state IS NOT 'RESERVED' AND state IS NOT 'UNRESERVED'"
    spans: list[tuple[int | None, int | None, int]] = [
        (one.memory_mb, one.vcores, (one.ended or view.now) - max(one.started or 0, polled.ms))
        for one in view.tables.select(Container, since, record.id, utc_text(polled.ms))
        if one.state != "FORGOTTEN"
        and not ((live := view.cluster.containers.get(one.id)) and live.unbooked and not one.ended)
    ]
    if app.untracked:
        spans.append((app.untracked.allocated_mb, app.untracked.allocated_vcores, view.now - polled.ms))
    if any(mb is None for mb, _, _ in spans):
        return None
    return (
        memory + sum((mb or 0) * ms for mb, _, ms in spans) // 1000,
        vcores + sum((cores or 0) * ms for _, cores, ms in spans) // 1000,
    )
