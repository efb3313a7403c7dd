"""More work or less: some of a queue's applications are submitted twice, or left out."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

from clew.events.errors import ClewError
from clew.simulate.workload.model import Job, Workload

LARGEST_FACTOR = 20


def read_factor(queue: str, factor: object) -> float:
    try:
        number = float(str(factor))
    except ValueError:
        number = -1
    if not 0 <= number <= LARGEST_FACTOR:
        raise ClewError(f"--scale {queue}={factor}: give a factor from 0 to {LARGEST_FACTOR}, such as {queue}=1.5")
    return number


def is_under(path: str | None, queue: str) -> bool:
    return queue == "root" or f"{path}.".startswith(f"{queue}.")


def scaled(workload: Workload, factors: Mapping[str, float], notes: list[str]) -> Workload:
    jobs = workload.jobs
    for name, factor in factors.items():
        queue = _queue_named(workload, name)
        chosen = [job for job in jobs if is_under(job.queue, queue) and job.id not in workload.earlier]
        chosen_ids = {job.id for job in chosen}
        result = _scaled_jobs(workload, chosen, factor, tag=queue)
        jobs = [job for job in jobs if job.id not in chosen_ids] + result
        share = sum(_work(workload, job) for job in result) / sum(_work(workload, job) for job in chosen)
        notes.append(f"{queue} gets {share:.2f} times its work: {len(result):,} applications, from {len(chosen):,}")
    return replace(workload, jobs=sorted(jobs, key=lambda job: job.submitted_ms))


def _queue_named(workload: Workload, name: str) -> str:
    leaves = {job.queue for job in workload.jobs if job.queue and job.id not in workload.earlier}
    paths = sorted({leaf.rsplit(".", cut)[0] for leaf in leaves for cut in range(leaf.count(".") + 1)})
    found = [name] if name in paths else [path for path in paths if path.endswith(f".{name}")]
    if len(found) == 1:
        return found[0]
    if found:
        raise ClewError(f"--scale {name}: that could be {', '.join(found[:5])}")
    nearest = ", ".join(get_close_matches(f"root.{name[:200].removeprefix('root.')}", paths, n=3, cutoff=0))
    raise ClewError(f"--scale {name}: nothing was submitted to such a queue in the period; the nearest are {nearest}")


def _scaled_jobs(workload: Workload, jobs: list[Job], factor: float, tag: str) -> list[Job]:
    """The work keeps as near to the factor as whole applications allow. Copies arrive before the next real one."""
    result: list[Job] = []
    owed = 0.0
    usual_gap_ms = (jobs[-1].submitted_ms - jobs[0].submitted_ms) // max(1, len(jobs) - 1)
    nexts_ms = [job.submitted_ms for job in jobs[1:]] + [min(workload.end_ms, jobs[-1].submitted_ms + usual_gap_ms)]
    for job, next_ms in zip(jobs, nexts_ms, strict=True):
        work = _work(workload, job)
        owed += factor * work
        count = min(max(int(factor), int(owed / work + 0.5)), -int(-factor // 1))
        owed -= count * work
        result += [job][:count]
        for number in range(1, count):
            result.append(_copy(job, f"{tag}-{number}", (next_ms - job.submitted_ms) * number // count))
    return result


def _copy(job: Job, tag: str, delay_ms: int) -> Job:
    return replace(
        job,
        id=f"{job.id}-{tag}",
        submitted_ms=job.submitted_ms + delay_ms,
        submission=job.submission | {"app": f"{job.submission['app']}-{tag}"},
        commands=[(ms + delay_ms, op, subject, data) for ms, op, subject, data in job.commands],
        copy_of=job.copy_of or job.id,
    )


def _work(workload: Workload, job: Job) -> float:
    """In MB times ms, roughly: a container without a length is counted to the end of the period."""
    rest_ms = max(1, workload.end_ms - job.submitted_ms)
    tasks = [task for plan in job.plans for _, tasks in plan.asks for task in tasks]
    lengths = [task.length_ms for task in tasks if task.length_ms is not None]
    ending = job.plans[-1].ending
    life_ms = max(lengths, default=0) + ending.when.delay_ms + 1 if ending else rest_ms
    held = sum(task.kind.size[0] * (life_ms if task.length_ms is None else task.length_ms) for task in tasks)
    return max(1, held + job.submission["memory_mb"] * life_ms)
