"""Why an application has not been activated: the AM limit of its queue, or of its user there."""

from typing import NamedTuple

from msgspec.structs import replace

from clew.core.config.arithmetic import add_up, f32
from clew.core.config.capacity.model import QueueConfig
from clew.core.scheduler.capacity import current_limits, limits
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.capacity.limits import AmLimit
from clew.core.scheduler.resource_calculator import greatest, least, left
from clew.core.scheduler.usage import am_used, used
from clew.core.state.entities import Size
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import SCHEDULING_MS, Ask, partition_name
from clew.explain.why.capacity.asks import amount, largest_ask, property_name

_FACTORS = (1, 1.5, 2, 3, 4, 5, 10, 20, 100)


class AmUsage(NamedTuple):
    held: Size
    allowed: AmLimit


class AmLimits:
    def __init__(self, moment: Moment, context: SchedulerContext, ask: Ask) -> None:
        self.moment, self.context, self.ask = moment, context, ask
        self.settings = context.config.queues[ask.queue]
        cluster, partition = moment.cluster, ask.partition
        queue = cluster.queues[ask.queue]
        of_queue = current_limits.am_limit(cluster, ask.queue, partition, context)
        self.queue = AmUsage(am_used(queue.usage, partition), of_queue)
        own = am_used(queue.users[ask.user].usage, partition)
        self.user = AmUsage(own, current_limits.user_am_limit(cluster, ask.queue, ask.user, partition, None, context))
        self.unsized = total.unsized_ams if (total := queue.usage.get(partition)) else 0
        self.sees_every_am = queue.books_known or (queue.untracked_apps or (1, 0))[0] == 0
        self.largest = ask.size if ask.exact else largest_ask(moment, context, ask.app).size

    def explain(self) -> Answer:
        if not self.sees_every_am:
            if self._admits(self.queue, self.ask.size):
                return self._either("The AMs that were there when the log begins.")
            return self._queue_limit().unknown("The AMs from before the log began. They can only add to this.")
        if answer := self._binding():
            return answer
        if self.unsized:
            return self._either("Some active applications there have not shown their AM's size.")
        # Hadoop tries again only when an application comes or goes, and the limit may have been lower last time.
        self.queue = AmUsage(self.queue.held, limits.am_limit(self.context, self.settings, self.ask.partition, (0, 0)))
        if answer := self._binding():
            return answer.inferred(
                "The limit has grown since, with the room in the cluster. Hadoop applies that only when an "
                "application enters or leaves the queue, or when nodes or settings change."
            )
        cluster = self.moment.cluster
        if cluster.is_only_polled and cluster.polls.answered_ms - (self.ask.app.submitted or 0) < SCHEDULING_MS:
            return Answer("none", "the last poll caught it on its way into the queue, where both AM limits have room")
        return self._either("Both limits have room by clew's figures.")

    def _binding(self) -> Answer | None:
        """A limit refused this AM, whatever its size. So the one that leaves less headroom must be among them."""
        if self._admits(self.queue, self.largest) and self._admits(self.user, self.largest):
            return None
        if self.ask.exact:
            return self._user_limit() if self._admits(self.queue, self.ask.size) else self._queue_limit()
        if self._is_tighter(self.queue, self.user):
            return self._queue_limit()
        if not self._admits(self.user, self.ask.size) or (not self.unsized and self._is_tighter(self.user, self.queue)):
            return self._user_limit()
        return self._either("Which one depends on the size of an AM that has no container yet.")

    def _either(self, doubt: str) -> Answer:
        return Answer("unknown").unknown(doubt)

    def _admits(self, usage: AmUsage, size: Size) -> bool:
        return limits.am_is_admitted(self.context, size, usage.held, usage.allowed.limit, self.queue.held)

    def _headroom(self, usage: AmUsage) -> Size:
        return self.context.calculator.round_down(left(usage.allowed.limit, usage.held))

    def _is_tighter(self, usage: AmUsage, other: AmUsage) -> bool:
        return not self._admits(usage, self.ask.size) or self._admits(other, least(self._headroom(usage), self.largest))

    def _queue_limit(self) -> Answer:
        ask, allowed = self.ask, self.queue.allowed
        place = f"{ask.queue} in {partition_name(ask.partition)}" if ask.partition else ask.queue
        answer = Answer("am-limit", f"the AMs in {place} hold {self._against(self.queue)}", where=ask.queue)
        grown = allowed.base[0] > limits.guarantee(self.context, ask.queue, ask.partition)[0]
        answer.inferred(
            f"The limit is maximum-am-resource-percent {allowed.fraction:.4g} of the {self._amount(allowed.base)} that "
            f"the queue {'could reach' if grown else 'is guaranteed'}, rounded up: {self._amount(allowed.limit)}."
        )
        answer.holder_filter = HolderFilter(f"AMs in {ask.queue}", ask.queue, ask.partition, only_ams=True)
        name = property_name(self.context.config, ask.queue, ask.partition, "maximum-am-resource-percent")
        self._suggest(answer, name, self._with_higher_percents(), None)
        return self._finish(answer, "an application in the queue")

    def _user_limit(self) -> Answer:
        ask, settings, allowed = self.ask, self.settings, self.user.allowed
        clause = f"the AMs of {ask.user} in {ask.queue} hold {self._against(self.user)}"
        answer = Answer("user-am-limit", clause, where=f"{ask.user} in {ask.queue}")
        shared = ", shared among the users" if settings.user_limit_percent < 100 else ""
        answer.inferred(
            f"One user's limit is the guarantee of {self._amount(allowed.base)} times maximum-am-resource-percent "
            f"{settings.am_percent_in(ask.partition):.4g} times user-limit-factor {settings.user_limit_factor:.4g}"
            f"{shared}, rounded up: {self._amount(allowed.limit)}."
        )
        held, limit = self._amount(self.queue.held), self._amount(self.queue.allowed.limit)
        answer.inferred(f"All the queue's AMs together hold {held} of {limit}.")
        answer.holder_filter = HolderFilter(f"AMs of {answer.where}", ask.queue, ask.partition, ask.user, only_ams=True)
        higher = {one: replace(settings, user_limit_factor=one) for one in _FACTORS if one > settings.user_limit_factor}
        self._suggest(answer, property_name(self.context.config, ask.queue, "", "user-limit-factor"), higher, ask.user)
        return self._finish(answer, f"an application of {ask.user} there")

    def _against(self, usage: AmUsage) -> str:
        figures = f"{self._amount(usage.held)} of the {self._amount(usage.allowed.limit)} allowed"
        if self.ask.exact:
            return f"{figures}, and its own needs {self._amount(self.ask.size)}"
        return f"{figures}, which leaves too little for its own"

    def _finish(self, answer: Answer, whose: str) -> Answer:
        partition = self.ask.partition
        free = left(self.context.total(partition), used(self.moment.cluster.queues["root"].usage, partition))
        if self.moment.known.all_nodes:
            answer.inferred(f"The cluster has {self._amount(free)} free, but only an activated application can use it.")
        if not self.ask.exact:
            answer.unknown("The size of its AM: a log shows that only once it is granted.")
        return answer.remedy(f"Wait for {whose} to end, or move this one to another queue.")

    def _likely_size(self) -> Size:
        """For an AM of unknown size, the largest in the queue, or the smallest that is refused if that is more."""
        if self.ask.exact:
            return self.ask.size
        refused_mb = min(self._headroom(self.queue)[0], self._headroom(self.user)[0]) + self.context.calculator.step[0]
        size: Size = (refused_mb if refused_mb <= self.largest[0] else self.ask.size[0]), self.ask.size[1]
        for app in self.moment.cluster.apps.values():
            if app.queue == self.ask.queue and app.am_mb:
                size = greatest(size, app.am_ask)
        return size

    def _with_higher_percents(self) -> dict[float, QueueConfig]:
        settings, partition = self.settings, self.ask.partition
        percents = [step / 20 for step in range(1, 21) if f32(step / 20) > self.queue.allowed.fraction]
        if partition not in settings.capacities:
            return {}
        return {percent: settings.with_am_percent(partition, f32(percent)) for percent in percents}

    def _suggest(self, answer: Answer, name: str, choices: dict[float, QueueConfig], user: str | None) -> None:
        """The lowest value that admits all who wait, since those ahead of it are activated first."""
        ask, likely = self.ask, self._likely_size()
        waiting = [
            (app.user, app.am_ask if app.am_mb else likely)
            for app in self.moment.cluster.apps.values()
            if (app.queue, app.partition, app.activation) == (ask.queue, ask.partition, "pending")
            and user in (None, app.user)
        ]
        wanted, own = add_up([size for _, size in waiting]), add_up([size for by, size in waiting if by == ask.user])
        value = next((value for value, settings in choices.items() if self._would_admit(settings, wanted, own)), None)
        if value is None:
            answer.remedy(f"Raise the capacity of {ask.queue}: raising {name.rpartition('.')[2]} alone is not enough.")
            return
        which = "it" if len(waiting) == 1 else f"all {len(waiting):,} that wait"
        assumed = "" if ask.exact else f", if an AM takes {self._amount(likely)}"
        answer.setting(name, f"{value:g}", f"which admits {which}{assumed}")

    def _would_admit(self, settings: QueueConfig, wanted: Size, own: Size) -> bool:
        ask, cluster = self.ask, self.moment.cluster
        users = sum(bool(one.active_apps or one.pending_apps) for one in cluster.queues[ask.queue].users.values())
        queue = limits.am_limit(self.context, settings, ask.partition, self.queue.allowed.base)
        user = limits.user_am_limit(self.context, settings, ask.partition, ask.user, users, queue.limit)
        of_queue, of_user = AmUsage(self.queue.held, queue), AmUsage(self.user.held, user)
        return self._admits(of_queue, wanted) and self._admits(of_user, own)

    def _amount(self, size: Size) -> str:
        return amount(self.context, size)
