"""Private. Turns the text of an RM's log into events, one record at a time and with no state."""

from clew.ingest.parser.daemons import daemon
from clew.ingest.parser.dispatch import parse
from clew.ingest.parser.layouts import RECORD_START, Record, Records, records

__all__ = ["RECORD_START", "Record", "Records", "daemon", "parse", "records"]
