"""Works out the `where` lines that put a threshold into a recipe, in the place of the one that it has."""

import math
import re
from typing import NamedTuple

import yaml

from corpus_assets.explorer.column_table import ColumnSummary
from corpus_assets.recipe.where.conditions import parse_where
from corpus_assets.release.layout import Json

# For each relation, those of the recipe's terms that it replaces. Values that `<>` leaves out add up.
_REPLACES = {">=": ">=?", "<": "<=?", "=": "="}
_LITERAL = r"(?:[-+]?[0-9.][-+0-9.e]*|(?:date )?'(?:[^']|'')*'|true|false)"


class WhereEdits(NamedTuple):
    lines: dict[str, list[str]]  # each with the sources that it goes under, or with none for the top level
    replaced: list[str]  # the recipe's terms that hold a replaced bound, as a removal's detail quotes them


def where_edits(settings: Json, sources: list[int], column: ColumnSummary, relation: str, value: str) -> WhereEdits:
    """Return the lines that make the condition hold in these sources, where it replaces a bound of the same kind."""
    subject = "|".join(re.escape(name) for name in (column.sql or "", column.name, f'"{column.name}"'))
    bound = re.compile(rf"(?:{subject}) ?{_REPLACES.get(relation, '(?!)')} ?{_LITERAL}", re.IGNORECASE)
    edits = WhereEdits({}, [])

    def bounds_in(section: Json) -> list[str]:
        terms = [term.written for term in parse_where(section["where"])] if section.get("where") else []
        return [term for term in terms if any(map(bound.fullmatch, _terms(term)))]

    def edit(section: Json) -> list[str]:
        others = [term for term in _terms(section.get("where")) if not bound.fullmatch(term)]
        terms = [f"({term})" if re.search(r"\bor\b", term, re.IGNORECASE) else term for term in others]
        where = " AND ".join([*terms, f"{column.sql} {relation} {value}"])
        edits.replaced.extend(bounds_in(section))
        return edits.lines.setdefault(yaml.safe_dump({"where": where}, allow_unicode=True, width=math.inf).strip(), [])

    listed = [source for code, source in enumerate(settings["sources"]) if code in sources]
    at_top = len(listed) == len(settings["sources"]) and bool(bounds_in(settings) or not any(map(bounds_in, listed)))
    if at_top:
        edit(settings)
    for source in listed:
        if not at_top or bounds_in(source):
            edit(source).append(source["name"])
    return edits


def _terms(where: str | None) -> list[str]:
    """Split a condition at each AND, also inside brackets that hold a whole term."""
    terms = []
    for term in (condition.written for condition in parse_where(where)) if where else ():
        try:
            terms += _terms(term[1:-1]) if term[0] + term[-1] == "()" else [term]
        except ValueError:  # the two brackets are not a pair
            terms.append(term)
    return terms
