"""What each piece of text in an event is. Numbers, and words that the event's type lists, need no entry.

A field is found as `Type.field`, and then by its name alone. Its entry holds for every string in it, or with two
kinds, for dictionaries' keys and for the rest. A field with no entry is taken for a name, and fails a test.
"""

from typing import Literal, cast

Kind = Literal[
    "user", "job", "queue", "node", "place", "partition", "resource", "type", "attribute", "name", "container", "key",
    "thing", "fixed", "words", "version", "text", "settings", "queue_settings", "property",
]  # fmt: skip
"""Up to `thing` they are names, each with a method of `StandIns`. `fixed` is a word that clew chose, and `words` are
Hadoop's as long as they are known to be. `text` is free."""

Entry = tuple[Kind, Kind]

_IN_EVENTS = {
    "user": "user by killed_by UserPolled.name",
    "job": "name app",
    "queue": "queue asked_queue parent source sorted under",
    "node": "node am_node host address server",
    "place": "rack place location locations blacklist unblacklist added removed",
    "partition": "partition partitions unfunded",
    "resource": """resources am_resources cluster_resources node_resources used_resources allocated am am_limit am_used
        limit maximum printed_size reserved size_in_doubt unseen used""",
    "type": "type",
    "attribute": "prefix Attribute.name",
    "name": "value log",
    "container": "container release started",
    "key": "key",
    "thing": """id am_container attempt considered containers for_app gone resize stands_in_for stop unsized_departures
        ContainersPolled.removed DepartedAppActivated.app""",
    "fixed": "op activation digest CommandRefused.error",
    "words": "level logger operation scheduler service policy signal state trigger Attribute.type",
    "version": "version",
    "text": "description diagnostics directory error exception message note reason report root_cause stack unhealthy",
    "settings": "settings changes conf",
    "queue_settings": "QueueDescribed.settings QueuePolled.settings",
    "attribute name": "attributes",
    "node name": "ClusterRestated.attributes",
    "node partition": "labels",
    "queue resource": "reach",
    "thing key": "tallies",
}

# The state, as the notes of a checkpoint hold it.
_IN_NOTES = {
    "job": "RmApp.name CompletedApp.name",
    "queue": """found_empty unbuilt path open_parents negative_queues uncounted_queues untracked_queues stopped
        parallel_by_parent Opening.queues""",
    "user": "parallel_by_user running_by_user counted",
    "place": "am_blacklist blacklisted bad_hosts excluded",
    "partition": "am_partition ratios",
    "resource": """size custom am_custom allocated_custom reserved_custom pending_custom am_size possible_increase
        before cluster_size current_limit largest_node nodes_by_amount demand share fair_share_starvation
        min_share_starvation Node.untracked Opening.untracked""",
    "key": "keys counters demands locality",
    "thing": """reported active adopted alternatives ancestors apps apps_with_asks asks awaiting_size borrowed carried
        charged children chosen completed_apps departed departed_active departed_waiting done_attempt events finished
        guarantees headroom_queue held_back id_stem increases introduced killing last_grant leaves leaving limits
        listings missed_completions moved moved_waiting newly_launched node_managers nodes nodes_of_earlier_rm
        priorities queue_names queues ran_on released_early reservation resizing runnable running
        sorted_usage spared speaker starved steady subject unchecked_reservation unsettled unsized_reservation unsorted
        unstarted untracked untracked_apps untracked_nodes users waiting warned warnings watched active_users attempts
        Inference.removed Inference.reservations Container.app Attempt.app Kill.app Change.container
        Demand.container Debug.unconfirmed""",
    "fixed": "occasion outcome lists timers cause final_status Container.state Attempt.state App.state Node.state",
    "text": "failure",
    "settings": "files",
    "queue_settings": "DumpedQueue.settings",
    "property": "dumped_properties unshown_settings",
    "attribute node": "attribute_hosts",
    "job thing": "names",
    "key thing": "SchedulerAttempt.reservations",
    "thing partition": "SchedulerAttempt.containers",
    "thing place": "newly_allocated",
    "place place": "Demand.asks",
    "partition resource": "usage active_used StatedLimits.am_limit LeafQueue.am_used LeafUser.am_used LeafUser.used",
    "thing resource": """ambiguous confirmed decreases unlisted preempted_for Inference.differences NodeManager.resize
        headroom_used kept_limits user_limits""",
    "thing text": "Polls.differences",
}

_SUBJECTS = {
    "queue": "queue. ghost.activated",
    "node": "node. attributes. host. scheduler.searched preemption.lapsed",
    "partition": "partition. partitions.",
    "user": "user.",
}


def _entries(*tables: dict[str, str]) -> dict[str, Entry]:
    return {
        field: cast(Entry, (kinds.split()[0], kinds.split()[-1]))
        for table in tables
        for kinds, fields in table.items()
        for field in fields.split()
    }


FIELDS = _entries(_IN_EVENTS, _IN_NOTES)


def kind_of_subject(event_type: str) -> Kind:
    """Any other subject is an id, or is told by its form."""
    kinds = (kind for kind, prefixes in _SUBJECTS.items() if event_type.startswith(tuple(prefixes.split())))
    return cast(Kind, next(kinds, "thing"))
