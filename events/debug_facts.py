"""Facts that an RM logs only at DEBUG: heartbeats, asks, and why the CapacityScheduler passed something over."""

from typing import Literal, Required

from typing_extensions import TypedDict

from clew.events.definition import fact
from clew.events.fields import AppId, AttemptId, Megabytes, Name, NoFields, Size
from clew.events.observations import AskPolled

NODE_UPDATED = fact("node.updated", Name, NoFields)
"""A node. The scheduler handled its heartbeat."""
NODE_OFFERED = fact("node.offered", Name, Size)
"""A host. The CapacityScheduler looks for an ask to place on it, and this much is free there."""
NODE_HELD = fact("node.held", Name, NoFields)
"""A node. It is offered to nobody else, because it holds a reservation."""


class AsksListed(TypedDict):
    occasion: Literal["before-call", "after-call", "before-offer", "after-offer"]


ASKS_LISTED = fact("asks.listed", AppId | None, AsksListed)
"""The application, which the line after an AM's update leaves out. All of its asks follow, and there may be none."""
ASK_INTRODUCED = fact("ask.introduced", AppId, NoFields)
"""An application. Its asks at one priority follow."""
ASK_LISTED = fact("ask.listed", None, AskPolled)
"""No subject, since the line names none. So many containers are still wanted at a host, a rack or `*`."""
CALL_ANSWERED = fact("call.answered", AttemptId, NoFields)
"""An attempt. The scheduler answered a call of its AM, or the RM's own call for the AM's container."""


class UserOverLimit(TypedDict, total=False):
    used_mb: Required[Megabytes]
    limit_mb: Required[Megabytes]
    queue: str


class QueueAtLimit(TypedDict):
    used_mb: Megabytes
    limit_mb: Megabytes
    cluster_mb: Megabytes


USER_OVER_LIMIT = fact("user.over_limit", Name, UserOverLimit)
"""A user. At an offer, the user held more than the user limit. Only the first such line names the queue."""
QUEUE_AT_LIMIT = fact("queue.at_limit", Name, QueueAtLimit)
"""A queue's name or path. It was passed over at an offer, since it holds all that it may at present."""
ASK_OVER_HEADROOM = fact("ask.over_headroom", None, Size)
"""No subject; the next `asks.listed` names the application. Its ask is larger than the room left in its queue."""
