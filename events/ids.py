"""Hadoop's ids. An application is also spelt in its attempts, and in its containers with or without an epoch."""

import re
from functools import lru_cache

APP_ID = re.compile(r"application_(\d+)_(\d+)")
ATTEMPT_ID = re.compile(r"appattempt_(\d+)_(\d+)_(\d+)")
CONTAINER_ID = re.compile(r"container_(?:e(\d+)_)?(\d+)_(\d+)_(\d+)_(\d+)")


def app_id(cluster_ms: int, number: int) -> str:
    return f"application_{cluster_ms}_{number:04}"


def cluster_timestamp(app: str) -> int:
    return int(app.split("_")[1])


def attempt_id(app: str, number: int) -> str:
    return f"appattempt{app.removeprefix('application')}_{number:06}"


def container_id(attempt: str, number: int, epoch: int = 0) -> str:
    _, cluster_ms, app_number, attempt_number = attempt.split("_")
    epoch_part = f"e{epoch:02}_" if epoch else ""
    return f"container_{epoch_part}{cluster_ms}_{app_number}_{int(attempt_number):02}_{number:06}"


def app_of_attempt(attempt: str) -> str:
    return "application" + attempt[len("appattempt") : attempt.rindex("_")]


def owners_of_container(container: str) -> tuple[str, str]:
    """The application and the attempt."""
    return _owners(container[: container.rindex("_")])


def app_of(subject: str) -> str | None:
    """The application that an id belongs to, or is. None for any other name."""
    if CONTAINER_ID.fullmatch(subject):
        return owners_of_container(subject)[0]
    if ATTEMPT_ID.fullmatch(subject):
        return app_of_attempt(subject)
    return subject if APP_ID.fullmatch(subject) else None


@lru_cache(maxsize=16384)
def _owners(stem: str) -> tuple[str, str]:
    cluster_ms, app_number, attempt_number = stem.split("_")[-3:]
    app = f"application_{cluster_ms}_{app_number}"
    return app, attempt_id(app, int(attempt_number))


def host_and_port(node: str) -> tuple[str, int | None]:
    host, _, port = node.rpartition(":")
    return (host, int(port)) if host and port.removeprefix("-").isdecimal() and len(port) <= 10 else (node, None)
