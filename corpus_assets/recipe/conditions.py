"""Parses a `where` into conditions that polars can evaluate, and that reach only a document's own columns."""

import re
from functools import cache
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import AfterValidator, Field

if TYPE_CHECKING:
    from sqlglot import exp
    from sqlglot.tokens import Token

MAX_CHARS = 100_000
_DIALECT = "postgres"
_NUMERIC_OPS = {"eq", "neq", "gt", "gte", "lt", "lte", "between", "in", "add", "sub", "mul", "div", "mod"}
_PLAIN = r"[\w .+\-*/%<>=!~^@&|:,()\[\]]+"


class Condition(NamedTuple):
    """Holds one of the terms that a `where` joins with AND, so that a removal can name the term that failed."""

    written: str  # as the user wrote it, for messages
    sql: str  # for polars, with every name and string requoted and comments removed
    names: tuple[str, ...]  # the columns that it reads; a nested field has dots
    numeric: frozenset[str]  # the names that it compares with numbers


@cache
def parse_where(text: str) -> list[Condition]:
    """Split a `where` into its AND terms. Raise ValueError unless it is a SQL condition on a single document."""
    import sqlglot
    from sqlglot import exp

    try:
        tokens = sqlglot.tokenize(text, _DIALECT)
        tree = sqlglot.parse_one(text, dialect=_DIALECT, into=exp.Condition)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        highlights = [detail["highlight"] for detail in getattr(error, "errors", []) if detail["highlight"]]
        place = f" near {highlights[0][:40]!r}" if highlights else ""
        raise ValueError(
            f"this is not a valid SQL condition{place}; write one such as score > 0.3 AND lang = 'en'"
        ) from None
    if tree.find(exp.Query, exp.Table, exp.AggFunc, exp.Window, exp.Star, exp.Values):
        raise ValueError(
            "a condition tests one document at a time, so it can have no query, table, aggregate or window"
        )
    columns = {column.parts[0].meta["start"]: column for column in tree.find_all(exp.Column)}
    return [_condition(text, part, columns) for part in _conjuncts(tokens)]


def _conjuncts(tokens: list["Token"]) -> list[list["Token"]]:
    """Split the tokens at each top-level AND that is not part of a BETWEEN. A top-level OR keeps them together."""
    parts: list[list[Token]] = [[]]
    depth, in_between = 0, False
    for token in tokens:
        kind = token.token_type.name
        depth += (kind in ("L_PAREN", "L_BRACKET", "CASE")) - (kind in ("R_PAREN", "R_BRACKET", "END"))
        if kind == "OR" and not depth:
            return [tokens]
        if kind == "AND" and not depth and not in_between:
            parts.append([])
            continue
        if not depth and kind in ("AND", "BETWEEN"):
            in_between = kind == "BETWEEN"
        parts[-1].append(token)
    return parts


def _condition(text: str, tokens: list["Token"], columns: dict[int, "exp.Column"]) -> Condition:
    """Rebuild a term's SQL from its tokens, so that polars cannot parse as a query what sqlglot took for a string."""
    sql, names, numeric, end = "", [], set(), -1
    for token in tokens:
        if token.start <= end:
            continue
        if token.start > end + 1:
            sql += " "
        end = token.end
        if column := columns.get(token.start):
            name, end = ".".join(part.name for part in column.parts), column.parts[-1].meta["end"]
            sql += _quoted(name, '"')
            names.append(name)
            parent = column.parent
            if parent and parent.key in _NUMERIC_OPS and any(term.is_number for term in parent.iter_expressions()):
                numeric.add(name)
        elif token.token_type.name == "STRING":
            sql += _quoted(token.text, "'")
        elif re.fullmatch(_PLAIN, spelled := " ".join(text[token.start : end + 1].split())):
            sql += spelled
        else:
            raise ValueError(f"{spelled[:40]!r} cannot be used; put text in 'single quotes' and names in \"double\"")
    written = " ".join(text[tokens[0].start : end + 1].split())
    return Condition(written, sql.strip(), tuple(dict.fromkeys(names)), frozenset(numeric))


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def _checked(text: str) -> str:
    parse_where(text)
    return text


Where = Annotated[str, Field(max_length=MAX_CHARS), AfterValidator(_checked)]
