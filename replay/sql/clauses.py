"""The WHERE clause of a query on one table, as sqlglot reads it. It only allows a short cut, so in doubt it is None.

Importing this takes a good part of a second, so it is left until a search would gain from it.
"""

from collections.abc import Mapping
from itertools import accumulate, pairwise

import sqlglot
from sqlglot import TokenType, exp

DEPTH = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}
AFTER_WHERE = {TokenType.GROUP_BY, TokenType.HAVING, TokenType.WINDOW, TokenType.ORDER_BY, TokenType.LIMIT}


def only_id(sql: str, parameters: Mapping[str, object]) -> str | None:
    """The id that a row must have to meet the condition."""
    where = _where(sql)
    for part in where.flatten() if isinstance(where, exp.And) else [where]:
        if isinstance(part, exp.EQ) and isinstance(part.left, exp.Column) and part.left.name.lower() == "id":
            given = parameters.get(part.right.name) if isinstance(part.right, exp.Placeholder) else None
            key = part.right.name if part.right.is_string else given
            return key if isinstance(key, str) else None
    return None


def table_and_condition(sql: str) -> str | None:
    """The query's own text from after FROM to the end of its WHERE clause."""
    if _where(sql) is None:
        return None
    tokens = sqlglot.tokenize(sql, "sqlite")
    depths = accumulate(DEPTH.get(token.token_type, 0) for token in tokens)
    outermost = [token for token, depth in zip(tokens, depths, strict=True) if not depth]
    start = next(  # Not the one in IS DISTINCT FROM.
        token.end + 1
        for before, token in pairwise(outermost)
        if token.token_type == TokenType.FROM and before.token_type != TokenType.DISTINCT
    )
    return sql[start : next((token.start for token in outermost if token.token_type in AFTER_WHERE), None)].strip()


def _where(sql: str) -> exp.Expr | None:
    try:
        select = sqlglot.parse_one(sql, "sqlite")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    where = select.args.get("where")
    return where.this if where and not select.args.get("joins") else None
