"""Bounds what a `where` can cost, from its syntax alone, so that a runaway one is refused before any work starts."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from sqlglot import exp

MAX_TERMS = 2_000
MAX_DEPTH = 300
MAX_OPERATIONS = 20_000
MAX_GROWTH = 1_000
MAX_ADDED_CHARS = 100_000

_CHAINS = {"and", "or"}
_JOINS = {"dpipe", "concat", "concatws", "array"}
_BUILDERS = _JOINS | {"pad", "repeat", "replace", "regexpreplace", "arraytostring"}
# Polars expands many functions into expressions that hold an argument several times, so nesting them is exponential.
# These are known not to be expanded, and every other function is assumed to be.
_UNEXPANDED = _CHAINS | _JOINS | {"case", "if", "cast", "trycast", "lower", "upper", "trim", "replace", "regexpreplace"}
_EXPANDED_OPERATORS = {"between", "mod", "nullsafeeq", "nullsafeneq"}
_COPIES = 3


class Length(NamedTuple):
    """Bounds a value's length as `factor` times that of the longest column that it reads, plus `added` characters."""

    factor: int = 0
    added: int = 0

    def scaled(self, times: int) -> "Length":
        return Length(self.factor * times, self.added * times)


class _Cost(NamedTuple):
    depth: int
    operations: int
    length: Length


def require_few_terms(connectives: int) -> None:
    """Raise ValueError if a condition has too many ANDs and ORs. Counting them is much quicker than parsing."""
    if connectives >= MAX_TERMS:
        raise ValueError(
            f"it joins {connectives + 1:,} terms with AND and OR, and the limit is {MAX_TERMS:,}; list the values "
            "as in id IN (1, 2, 3), or match them with one pattern as in url ~ 'a|b|c'"
        )


def longest_value(tree: "exp.Expr") -> Length:
    """Return a bound on every text that a condition builds. Raise ValueError if the condition passes a limit."""
    costs: dict[int, _Cost] = {}
    longest = Length()
    for node in reversed(list(tree.bfs())):  # arguments come first, and there is no recursion to overflow
        arguments = list(node.iter_expressions())
        cost = costs[id(node)] = _cost(node, arguments, [costs.pop(id(argument)) for argument in arguments])
        if cost.depth > MAX_DEPTH:
            raise ValueError(f"it chains or nests more than {MAX_DEPTH} operations; shorten it, or use a custom step")
        if cost.operations > MAX_OPERATIONS:
            raise ValueError(f"it expands to more than {MAX_OPERATIONS:,} operations; shorten it, or use a custom step")
        if _kind(node) in _BUILDERS and (cost.length.factor > MAX_GROWTH or cost.length.added > MAX_ADDED_CHARS):
            raise ValueError(
                f"{_name(node)} can make a text over {MAX_GROWTH:,} times as long, or add over {MAX_ADDED_CHARS:,} "
                "characters to it; use smaller counts and shorter replacements"
            )
        if arguments:
            longest = _longest([longest, cost.length])
    return longest


def _kind(node: "exp.Expr") -> str:
    """Return a node's kind, whether or not this version of sqlglot has a class for its function."""
    return node.name.lower().replace("_", "") if node.key == "anonymous" else node.key


def _name(node: "exp.Expr") -> str:
    """Return the name of a function that builds text, as it is written."""
    names = {"regexpreplace": "regexp_replace", "arraytostring": "array_to_string", "concatws": "concat_ws"}
    names |= {"pad": "lpad" if node.args.get("is_left") else "rpad", "dpipe": "||"}
    return names.get(_kind(node), _kind(node))


def _cost(node: "exp.Expr", arguments: list["exp.Expr"], costs: list[_Cost]) -> _Cost:
    from sqlglot import exp

    kind = _kind(node)
    if kind == "column":
        return _Cost(0, 0, Length(factor=1))
    if not arguments or (kind == "neg" and node.is_number):
        return _Cost(0, 0, Length(added=len(node.name) if node.is_string else 0))
    # Polars turns a CASE, and a list that holds more than plain values, into a chain with a link for each item.
    is_plain = not any(cost.depth or cost.length.factor for cost in costs[1:])
    links = 1 if len(arguments) <= 2 or (is_plain and kind in ("in", "array")) else len(arguments) - 1
    is_expanded = kind in _EXPANDED_OPERATORS or (isinstance(node, exp.Func) and kind not in _UNEXPANDED)
    if kind in ("replace", "like", "ilike") and not arguments[-1 if len(arguments) < 3 else 1].is_string:
        is_expanded = True  # the pattern differs from row to row
    operations = links + sum(cost.operations for cost in costs) * (_COPIES if is_expanded else 1)
    if kind == "in" or (kind == "case" and node.this):
        operations += costs[0].operations * links
    is_balanced = kind in _CHAINS and node.parent is not None and node.parent.key == kind
    depth = max(cost.depth for cost in costs) + (0 if is_balanced else links)
    return _Cost(depth, operations, _length(node, arguments, [cost.length for cost in costs]))


def _length(node: "exp.Expr", arguments: list["exp.Expr"], lengths: list[Length]) -> Length:
    """Bound the length of a node's value, given bounds for its arguments."""
    from sqlglot import exp

    kind = _kind(node)
    if isinstance(node, exp.Predicate | exp.Connector | exp.Length | exp.RegexpLike):
        return Length()
    if kind in _JOINS or kind in ("add", "overlay"):  # polars also joins text with +
        parts = [*lengths, lengths[0].scaled(len(lengths))] if kind == "concatws" else lengths
        return Length(sum(part.factor for part in parts), sum(part.added for part in parts))
    if kind in ("pad", "repeat") and len(arguments) > 1:
        if not arguments[1].is_int:
            raise ValueError(f"the count of {_name(node)} must be a plain number, as in {_name(node)}(text, 10)")
        count = max(int(arguments[1].to_py()), 0)
        return lengths[0].scaled(count) if kind == "repeat" else Length(0, count)
    if kind in _BUILDERS and (inserted := lengths[1:] if kind == "arraytostring" else lengths[2:3]):
        if (insertion := _longest(inserted)).factor:
            raise ValueError(f"what {_name(node)} inserts must be text in 'single quotes', and not a column")
        if kind == "replace" and arguments[1].is_string and arguments[1].name:
            return lengths[0].scaled(max(-(-insertion.added // len(arguments[1].name)), 1))
        factor, added = lengths[0].scaled(1 + insertion.added)  # it may be inserted at every position
        return Length(factor, added + insertion.added)
    return _longest(lengths)


def _longest(lengths: list[Length]) -> Length:
    return Length(max(length.factor for length in lengths), max(length.added for length in lengths))
