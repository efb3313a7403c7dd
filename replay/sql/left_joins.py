"""Keeps `LEFT JOIN events` quick.

`events` is a view over a join, and SQLite copies all of such a view before it makes an outer join to it. So a join by
`subject` or `seq` goes to the entries instead, and picks them with a subquery on `events`, which does use the indexes.
"""

from collections.abc import Sequence
from itertools import accumulate

import sqlglot
from sqlglot import Token, TokenType, exp

from clew.replay.sql.clauses import AFTER_WHERE, DEPTH

_AFTER_CONDITION = {
    *(TokenType.JOIN, TokenType.LEFT, TokenType.RIGHT, TokenType.FULL, TokenType.INNER, TokenType.CROSS),
    *(TokenType.NATURAL, TokenType.COMMA, TokenType.WHERE, *AFTER_WHERE),
    *(TokenType.UNION, TokenType.EXCEPT, TokenType.INTERSECT, TokenType.SEMICOLON),
}


def by_index(sql: str, columns: Sequence[str]) -> str:
    """A valid query with the same result. `columns` are those of `events`. What is in doubt stays as it is."""
    try:
        query, tokens = sqlglot.parse_one(sql, "sqlite"), sqlglot.tokenize(sql, "sqlite")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return sql
    if any(table.alias.lower() == "events" for table in query.find_all(exp.CTE)):
        return sql
    spelt = ", ".join(f"(SELECT {name} FROM events WHERE seq = entry.seq) AS {name}" for name in columns[1:])
    entries = f"(SELECT seq, {spelt} FROM main.log_entries AS entry)"
    tables = [join.this for join in query.find_all(exp.Join) if _is_by_index(join)]
    for table in sorted(tables, key=lambda table: -table.this.meta["start"]):
        start, name = table.this.meta["start"], exp.to_identifier(table.alias_or_name, quoted=True).sql("sqlite")
        first, end = _condition_in([token for token in tokens if token.start > start])
        picked = f"SELECT {name}.seq FROM events AS {name} WHERE {sql[first:end]}"
        sql = f"{sql[:start]} {entries} AS {name} ON {name}.seq IN ({picked}){sql[end:]}"
    return sql


def _is_by_index(join: exp.Join) -> bool:
    table, condition = join.this, join.args.get("on")
    if join.side != "LEFT" or not isinstance(table, exp.Table) or table.name.lower() != "events" or table.db:
        return False
    if condition is None or condition.find(exp.Join) or _names_a_column(join):
        return False
    condition = condition.unnest()
    return any(
        _is_key(one, table) and not any(_may_be_of(column, table) for column in other.find_all(exp.Column))
        for part in (condition.flatten() if isinstance(condition, exp.And) else [condition])
        if isinstance(part, exp.EQ)
        for one, other in ((part.left, part.right), (part.right, part.left))
    )


def _is_key(term: exp.Expr, table: exp.Table) -> bool:
    return isinstance(term, exp.Column) and term.name.lower() in ("subject", "seq") and _may_be_of(term, table)


def _may_be_of(column: exp.Column, table: exp.Table) -> bool:
    if column.table:
        return column.table.lower() == table.alias_or_name.lower()
    return column.name.lower() in ("subject", "seq")


def _names_a_column(part: exp.Expr) -> bool:
    """A result's column that has no alias is named by its text."""
    while part.parent:
        if isinstance(part.parent, exp.Select) and part.arg_key == "expressions" and not part.alias:
            return True
        part = part.parent
    return False


def _condition_in(tokens: list[Token]) -> tuple[int, int]:
    """Where the text after the first ON begins and ends."""
    tokens = tokens[[token.token_type for token in tokens].index(TokenType.ON) + 1 :]
    last = tokens[0]
    for token, depth in zip(tokens, accumulate(DEPTH.get(one.token_type, 0) for one in tokens), strict=True):
        if depth < 0 or (depth == 0 and token.token_type in _AFTER_CONDITION and last.token_type != TokenType.DOT):
            break
        last = token
    return tokens[0].start, last.end + 1
