"""Parses a `where` into conditions that polars can evaluate, and that depend only on a document's own columns."""

import re
from functools import cache
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import AfterValidator, Field

from corpus_assets.recipe.where.costs import Length, longest_value, require_few_terms
from corpus_assets.recipe.where.functions import require_pure
from corpus_assets.recipe.where.sql import CLOSING, OPENING, Word, assembled, like_as_regex, quoted, split_at

if TYPE_CHECKING:
    from sqlglot import exp
    from sqlglot.tokens import Token

WHERE_VERSION = 3  # raise it when the same condition gives another verdict
MAX_CHARS = 1_000_000
_DIALECT = "postgres"
_ARITHMETIC = ("add", "sub", "mul")
_NUMERIC_OPS = {"eq", "neq", "gt", "gte", "lt", "lte", "between", "in", "div", "mod", *_ARITHMETIC}
_NARROW_TYPES = {"TINYINT", "SMALLINT", "MEDIUMINT", "INT"}
_PLAIN = re.compile(r"[\w .+\-*/%<>=!~^@&|:,()\[\]]+")


class Formula(NamedTuple):
    """Holds an expression as polars evaluates it."""

    sql: str  # with every name and string requoted and comments removed
    numeric: tuple[str, ...]  # the names that it compares with numbers
    calculates: bool  # whether it adds, subtracts or multiplies
    hashes: tuple["HashCall", ...]


class HashCall(NamedTuple):
    """Describes a call of `hash`, whose result the formula around it reads as a column."""

    column: str
    value: Formula
    seed: int


class Condition(NamedTuple):
    """Holds one of the terms that a `where` joins with AND, so that a removal can name the term that failed."""

    written: str  # as the user wrote it, for messages
    formula: Formula
    names: tuple[str, ...]  # the columns that it reads; a nested field has dots
    longest: Length  # a bound on the texts that it builds


def compared_texts(sql: str, column: str) -> list[str]:
    """Return the string constants that valid SQL tests a column against with `=`, `<>` or `IN`."""
    import sqlglot
    from sqlglot import exp

    texts: list[str] = []
    for test in sqlglot.parse_one(sql, dialect=_DIALECT).find_all(exp.EQ, exp.NEQ, exp.In):
        sides = list(test.iter_expressions())
        if any(isinstance(side, exp.Column) and side.name == column for side in sides):
            texts += [side.name for side in sides if side.is_string]
    return texts


@cache
def parse_where(text: str) -> list[Condition]:
    """Split a `where` into its AND terms. Raise ValueError unless it is a SQL condition on a single document."""
    import sqlglot
    from sqlglot import exp

    try:
        tokens = sqlglot.tokenize(text, _DIALECT)
        require_few_terms(sum(token.token_type.name in ("AND", "OR") for token in tokens))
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
    if any(cast.to.is_type(*exp.DataType.TEMPORAL_TYPES) for cast in tree.find_all(exp.TryCast)):
        raise ValueError(
            "try_cast would guess the format of dates from other documents; give it, as in "
            "try_strptime(day, '%Y-%m-%d')"
        )
    longest = longest_value(tree)
    rewriter = _Rewriter(text, tree)
    terms = [tokens] if len(_split(tokens, "OR")) > 1 else _split(tokens, "AND")
    return [Condition(rewriter.written(term), rewriter.formula(term), rewriter.names(term), longest) for term in terms]


def parse_expression(text: str) -> Condition:
    """Parse SQL that gives a value for a single document. Raise ValueError if it is not valid."""
    terms = parse_where(f"({text}\n)") if len(text) <= MAX_CHARS and parse_where(text) else []
    if len(terms) != 1:
        raise ValueError(f"this must be one SQL expression of at most {MAX_CHARS:,} characters")
    return terms[0]._replace(written=" ".join(text.split()))


def _split(tokens: list["Token"], kind: str) -> list[list["Token"]]:
    words = [Word(token.token_type.name, "") for token in tokens]
    return [tokens[part.start : part.stop] for part in split_at(words, kind)]


class _Rewriter:
    """Rebuilds SQL from its tokens, so that polars cannot parse as a query what sqlglot took for a string."""

    def __init__(self, text: str, tree: "exp.Expr") -> None:
        from sqlglot import exp

        self._text = text
        # Both are keyed by where they start in the text.
        self._columns = {column.parts[0].meta["start"]: column for column in tree.find_all(exp.Column)}
        self._operands = {number.meta.get("start") for number in tree.find_all(exp.Literal) if _could_wrap(number)}

    def written(self, tokens: list["Token"]) -> str:
        return " ".join(self._text[tokens[0].start : tokens[-1].end + 1].split())

    def names(self, tokens: list["Token"]) -> tuple[str, ...]:
        columns = (self._columns[token.start] for token in tokens if token.start in self._columns)
        return tuple(dict.fromkeys(map(_name, columns)))

    def formula(self, tokens: list["Token"]) -> Formula:
        words, hashes, numeric, end = list[Word](), list[HashCall](), set[str](), -1
        kinds = [token.token_type.name for token in tokens] + [""] * 3
        for position, token in enumerate(tokens):
            if token.start <= end:
                continue
            space, end, kind = " " if token.start > end + 1 else "", token.end, kinds[position]
            if column := self._columns.get(token.start):
                kind, sql, end = "COLUMN", quoted(_name(column), '"'), column.parts[-1].meta["end"]
                if _meets_number(column):
                    numeric.add(_name(column))
            elif token.start in self._operands:
                sql = f"CAST({token.text} AS HUGEINT)"
            elif kind == "STRING":
                sql = quoted(token.text, "'")
            elif kind in ("LIKE", "ILIKE") and kinds[position + 1 : position + 4] == ["STRING", "ESCAPE", "STRING"]:
                regex = like_as_regex(tokens[position + 1].text, tokens[position + 3].text, kind == "ILIKE")
                sql, end = "REGEXP " + quoted(regex, "'"), tokens[position + 3].end
            elif token.text.lower() == "hash" and kinds[position + 1] == "L_PAREN":
                closing = _closing(kinds, position + 1)
                hashes.append(self._hash_call(tokens[position + 2 : closing], len(hashes), kinds[closing + 1]))
                kind, sql, end = "COLUMN", quoted(hashes[-1].column, '"'), tokens[closing].end
            else:
                sql = self._plain(token, is_called=kinds[position + 1] == "L_PAREN")
            words.append(Word(kind, space + sql))
        calculates = any(word.kind in ("PLUS", "DASH", "STAR") for word in words)
        return Formula(assembled(words), tuple(sorted(numeric)), calculates, tuple(hashes))

    def _plain(self, token: "Token", is_called: bool) -> str:
        """Return the SQL of a number, an operator, a keyword or a function's name."""
        spelled, kind = self.written([token]), token.token_type.name
        if not _PLAIN.fullmatch(spelled):
            raise ValueError(f"{spelled[:40]!r} cannot be used; put text in 'single quotes' and names in \"double\"")
        if kind == "ESCAPE":
            raise ValueError("ESCAPE must follow a pattern in 'single quotes', as in LIKE '5!%' ESCAPE '!'")
        if (word := spelled.split()[-1]).isidentifier():
            require_pure(word, is_called)
        return "BIGINT" if kind in _NARROW_TYPES else spelled

    def _hash_call(self, arguments: list["Token"], number: int, following: str) -> HashCall:
        value, *rest = _split(arguments, "COMMA")
        seed = self.written(rest[0]) if rest and rest[0] else "0"
        if not value or len(rest) > 1 or not re.fullmatch(r"[0-9]{1,19}", seed):
            raise ValueError("hash takes a value, and optionally a whole number as its seed, as in hash(url, 7) < 0.1")
        if following in ("MOD", "AMP"):
            raise ValueError("hash gives a fraction from 0 up to 1; to keep a tenth, write hash(text) < 0.1")
        return HashCall(f"hash() number {number + 1}", self.formula(value), int(seed))


def _closing(kinds: list[str], opening: int) -> int:
    """Return the position of the bracket that closes the one at `opening`."""
    position, depth = opening, 1
    while depth:
        position += 1
        depth += (kinds[position] in OPENING) - (kinds[position] in CLOSING)
    return position


def _name(column: "exp.Column") -> str:
    return ".".join(part.name for part in column.parts)


def _meets_number(column: "exp.Column") -> bool:
    parent = column.parent
    return bool(parent and parent.key in _NUMERIC_OPS and any(map(_is_constant, parent.iter_expressions())))


def _could_wrap(number: "exp.Literal") -> bool:
    """Tell whether this is an integer in arithmetic on constants, which polars does in 32 bits."""
    operation = number.parent
    while operation is not None and operation.key in ("neg", "paren"):
        operation = operation.parent
    return number.is_int and operation is not None and operation.key in _ARITHMETIC and _is_constant(operation)


def _is_constant(node: "exp.Expr") -> bool:
    """Tell whether this is a number, or arithmetic on numbers such as 4 * 1024."""
    return all(part.key in (*_ARITHMETIC, "neg", "paren") or part.is_number for part in node.walk())


def _checked(text: str) -> str:
    parse_where(text)
    return text


Where = Annotated[str, Field(max_length=MAX_CHARS), AfterValidator(_checked)]
