"""Private. Ids, and every command and fact as a type that pydantic validates and mypy checks."""
