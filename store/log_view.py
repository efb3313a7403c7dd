"""How events are stored: as rows of integers, which the view `log` spells out again.

A busy log repeats a few types, names each container eight times, and has the same keys in nearly all its data. So an
entry refers to its type, its subject and its data. Data is a shape, which is a format for SQLite's printf, and the
values that fill it. Only the view is sealed, so no digest depends on which events share a row of data.
"""

LOG_TABLES = ("log_entries", "log_subjects", "log_types", "log_data", "log_shapes")
VALUES = tuple(f"v{number}" for number in range(1, 9))
NO_SUBJECT = 0
"""Its row has a null name. With an outer join instead, SQLite would not search the index for `subject IN (...)`."""

FILLED = f"""printf(format, {", ".join(VALUES)})
    FROM log_data AS filling CROSS JOIN log_shapes AS shape ON shape.id = filling.shape"""
"""The text of a row of data, and the clause that it needs."""

# Data is a subquery, so that it costs nothing unless it is read. The + keeps SQLite from going through the log by type.
_COLUMNS = f"""seq, ms, early_ms, kind.name AS type, subject.name AS subject,
    (SELECT {FILLED} WHERE filling.id = entry.data) AS data, cause, line"""
_FROM = """FROM log_entries AS entry JOIN log_types AS kind ON kind.id = +entry.type
    JOIN log_subjects AS subject ON subject.id = entry.subject"""

LOG_VIEW = f"SELECT {_COLUMNS}\n{_FROM}"
_IDS = "entry.type AS type_id, entry.subject AS subject_id, entry.data AS data_id"
LOG_WITH_IDS = f"(SELECT {_COLUMNS}, {_IDS} {_FROM}) AS log"
"""For searches, which rule most events out without spelling them."""
