"""Waits for a custom resource, such as a GPU, while memory and vcores are to spare."""

from collections.abc import Sequence

from clew.core.state.sizes import Size, resources_in, size_with
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import Ask
from clew.explain.wording import count


def single_units(smallest: Ask, largest: Ask) -> list[Ask]:
    """The smallest ask for each custom resource of the largest."""
    size = smallest.size
    return [smallest._replace(size=size_with(size[0], size[1], {name: 1})) for name in resources_in(largest.size)]


def used_up(ask: Ask, free: Size, total: Size, place: str) -> Answer | None:
    """If `place` has too little left of a custom resource of the ask."""
    for name, needed in resources_in(ask.size).items():
        spare, whole = resources_in(free).get(name, 0), resources_in(total).get(name, 0)
        if spare >= needed:
            continue
        if whole < needed:
            answer = Answer("no-fit", f"{place} has {whole} {name} in all, and it needs {needed}", where=place)
            return answer.remedy(f"Add a node with {name}, and check that its NodeManager reports it.")
        answer = Answer("cluster-full", f"{place} has {spare} of its {whole} {name} free", where=place)
        answer.holder_filter = HolderFilter(f"Holders of {name} in {place}", "root", ask.partition, resource=name)
        answer.inferred(f"Free memory and vcores are of no use to an ask for {needed} {name}.")
        return answer.remedy(f"Add nodes with {name}, or end an application that holds some.")
    return None


def on_no_node(answer: Answer, ask: Ask, free: Sequence[Size]) -> Answer | None:
    """Completes a `no-fit`, if the nodes that have the memory and the vcores all lack a custom resource."""
    fitting = [resources_in(room) for room in free if room[0] >= ask.size[0] and room[1] >= ask.size[1]]
    for name, needed in resources_in(ask.size).items() if fitting else ():
        if (most := max(room.get(name, 0) for room in fitting)) < needed:
            nodes = count(len(fitting), "node")
            answer.inferred(f"The {nodes} with the memory and the vcores can spare at most {most} {name}.")
            return answer.remedy(f"Keep work that needs no {name} off the nodes that have it, as a partition would.")
    return None
