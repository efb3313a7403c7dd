"""Moves a run's output into the archive.

All is written under STAGING first, and one rename turns that into READY. Each day then takes its place with one more.
A run that finds STAGING deletes it, and one that finds READY finishes the moves, so no day is ever half there.
"""

from clew.ingest.archive.hadoop_files import HadoopFiles
from clew.ingest.archive.layout import BLOCKS, CHECKPOINT, MANIFEST, READY, STAGING, days_among

EVENTS = "events"


def recover(files: HadoopFiles, folder: str) -> None:
    files.delete(f"{folder}/{STAGING}")
    if files.exists(f"{folder}/{READY}"):
        _move_into_place(files, folder)


def publish(files: HadoopFiles, folder: str, manifest: bytes) -> None:
    staging = f"{folder}/{STAGING}"
    for day in days_among(files.names(f"{staging}/{EVENTS}")):
        for part in (BLOCKS, CHECKPOINT):
            if files.exists(written := f"{staging}/{part}/day={day}"):
                files.move(written, f"{staging}/{EVENTS}/day={day}/{part}")
    files.write(f"{staging}/{MANIFEST}", manifest)
    files.move(staging, f"{folder}/{READY}")
    _move_into_place(files, folder)


def _move_into_place(files: HadoopFiles, folder: str) -> None:
    ready = f"{folder}/{READY}"
    moves = [(f"{EVENTS}/day={day}", f"day={day}") for day in days_among(files.names(f"{ready}/{EVENTS}"))]
    later = days_among(files.names(f"{ready}/{CHECKPOINT}"))
    moves += [(f"{CHECKPOINT}/day={day}", f"day={day}/{CHECKPOINT}") for day in later]
    for written, place in [*moves, (MANIFEST, MANIFEST)]:
        if files.exists(f"{ready}/{written}"):
            if files.exists(f"{folder}/{place}"):  # Deleting it where it stands would leave part of it for a while.
                files.move(f"{folder}/{place}", f"{ready}/replaced/{written}")
            files.move(f"{ready}/{written}", f"{folder}/{place}")
    files.delete(ready)
