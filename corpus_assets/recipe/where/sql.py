"""Assembles a condition's words into SQL, and rewrites the forms that polars lacks or evaluates badly."""

from typing import NamedTuple

OPENING = ("L_PAREN", "L_BRACKET", "CASE")
CLOSING = ("R_PAREN", "R_BRACKET", "END")
_SEPARATORS = ("COMMA", "WHEN", "THEN", "ELSE", "ALIAS")
_LONGEST_CHAIN = 8
_FIRST_ARGUMENTS = {
    # A power of integers would wrap around.
    **dict.fromkeys(["pow", "power"], "CAST({} AS DOUBLE)"),
    # This fails unless it is given a list. Polars would take any other column as the list of all documents' values.
    **dict.fromkeys(["any", "some", "all"], "array_reverse({})"),
}


class Word(NamedTuple):
    """Holds the SQL of a token, or of a whole bracket, with any space that comes before it."""

    kind: str  # sqlglot's name for the token's type
    sql: str


def quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def split_at(words: list[Word], kind: str) -> list[range]:
    """Return the ranges between the words of this kind that are outside brackets and not the AND of a BETWEEN."""
    ranges, start, depth, in_between = [], 0, 0, False
    for position, word in enumerate(words):
        depth += (word.kind in OPENING) - (word.kind in CLOSING)
        if depth:
            continue
        if word.kind == kind and not in_between:
            ranges.append(range(start, position))
            start = position + 1
        if word.kind in ("AND", "BETWEEN"):
            in_between = word.kind == "BETWEEN"
    return [*ranges, range(start, len(words))]


def assembled(words: list[Word]) -> str:
    """Join the words as SQL, with long chains of AND and OR balanced and with some arguments converted."""
    levels: list[list[Word]] = [[]]
    for word in words:
        if word.kind in OPENING:
            levels.append([word])
        elif word.kind in CLOSING and len(levels) > 1:
            opening, *inner = levels.pop()
            parts = _parts(inner)
            if levels[-1] and (form := _FIRST_ARGUMENTS.get(levels[-1][-1].sql.strip().lower())):
                parts[0] = form.format(parts[0])
            levels[-1].append(Word("BRACKET", opening.sql + "".join(parts) + word.sql))
        else:
            levels[-1].append(word)
    return "".join(_parts(levels[0])).strip()


def _parts(words: list[Word]) -> list[str]:
    """Return the SQL of each expression in a bracket, and of the separators between them."""
    parts, start = [], 0
    for position, word in enumerate(words):
        if word.kind in _SEPARATORS:
            parts += [_expression(words[start:position]), word.sql]
            start = position + 1
    return [*parts, _expression(words[start:])]


def _expression(words: list[Word], connectives: tuple[str, ...] = ("OR", "AND")) -> str:
    if not connectives or len(words) < 3:
        return "".join(word.sql for word in words)
    terms = [_expression(words[term.start : term.stop], connectives[1:]) for term in split_at(words, connectives[0])]
    return _balanced(terms, connectives[0])


def _balanced(terms: list[str], connective: str) -> str:
    """Join the terms as a balanced tree. Polars takes quadratic time over a chain, and a long one ends its process."""
    if len(terms) <= _LONGEST_CHAIN:
        return f" {connective} ".join(terms)
    half = len(terms) // 2
    return f" ({_balanced(terms[:half], connective)}) {connective} ({_balanced(terms[half:], connective)}) "


def like_as_regex(pattern: str, escape: str, ignores_case: bool) -> str:
    """Translate a LIKE pattern with an ESCAPE character, which polars does not support, to a regular expression."""
    if len(escape) > 1:
        raise ValueError(f"ESCAPE takes one character, and not {escape[:40]!r}; write it as in LIKE '5!%' ESCAPE '!'")
    parts, characters = [], iter(pattern)
    for character in characters:
        if character == escape:
            if not (character := next(characters, "")):
                raise ValueError(f"the pattern {pattern[:40]!r} ends with its ESCAPE character; double that character")
        elif character in "%_":
            parts.append(".*" if character == "%" else ".")
            continue
        parts.append(character if character.isalnum() else f"\\x{{{ord(character):x}}}")
    return f"(?s{'i' if ignores_case else ''})^{''.join(parts)}$"
