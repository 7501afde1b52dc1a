"""What Wikipedia's commonest templates within sentences display. A dump holds their calls, and not their results."""

import re
from collections.abc import Callable

Arguments = dict[str, str]  # as HTML, by name. Those without a name are "1", "2" and so on

# Citations, notes, anchors and editors' remarks, which are no part of the sentence.
_SILENT = re.compile(
    r"sfn\w*|efn(-\w+)?|refn|r|rp|ref|harvnb|anchor|clear|cn|fact|citation needed|clarify|when|who|which|by whom"
    r"|dubious|dead link|page needed|failed verification|better source( needed)?|update inline|flagicon|defaultsort:.*"
)
_CONSTANTS = {"!": "|", "=": "=", "'": "'", "'s": "'s", "ndash": "–", "mdash": "—", "nbsp": "\xa0", "·": " · "}
_CONSTANTS |= {"snd": " – ", "spaced ndash": " – ", "spnd": " – ", "pi": "π", "sic": "[sic]"}
# By template, the argument that it displays.
_SHOWN = dict.fromkeys(["nowrap", "nobr", "small", "big", "em", "strong", "var", "mvar", "math", "code", "abbr"], "1")
_SHOWN |= dict.fromkeys(["ipa", "ill", "interlanguage link", "smallcaps", "sc", "flag", "not a typo", "vanchor"], "1")
_SHOWN |= {"smaller": "1", "nts": "1", "lang": "2", "langx": "2"}
_CITED = re.compile(r"(last|first|author)\d*|title|chapter|journal|work|encyclopedia|publisher|year|date")
_RANGE_WORDS = {"-": "–", "–": "–", "to": " to ", "and": " and ", "or": " or ", "by": " by ", "x": " × ", "+/-": " ± "}


def displayed(name: str, arguments: Arguments) -> str | None:
    """Return the template's HTML, or None if it is not known. `name` is in lower case."""
    if _SILENT.fullmatch(name):
        return ""
    if name in _CONSTANTS and not arguments:
        return _CONSTANTS[name]
    if name.startswith("formatnum:"):
        return name.partition(":")[2]
    if name in _SHOWN or name.startswith("lang-"):
        return arguments.get("lt") or arguments.get("text") or arguments.get(_SHOWN.get(name, "1"))
    if name == "citation" or name.startswith("cite "):  # in a list of works. Those in references are left out
        return ", ".join(value.strip() for key, value in arguments.items() if _CITED.fullmatch(key) and value.strip())
    values = [value.strip() for key, value in arguments.items() if key.isdecimal()]
    if name in ("quote", "blockquote"):
        passage = [arguments[key] for key in ("text", "quote", "1", "author", "2") if key in arguments]
        return "<blockquote>" + "<br/>".join(passage) + "</blockquote>"
    return _COMPUTED[name](values) if name in _COMPUTED and values else None


def _measure(values: list[str]) -> str | None:
    """Return the quantity as the author gave it, without its conversion."""
    text, *rest = values
    while len(rest) > 2 and rest[0] in _RANGE_WORDS:
        text, rest = text + _RANGE_WORDS[rest[0]] + rest[1], rest[2:]
    while len(rest) > 2 and rest[1][:1].isdigit() and not rest[2][:1].isdigit():  # as in 6 ft 2 in
        text, rest = f"{text} {rest[0]} {rest[1]}", rest[2:]
    return f"{text} {({'C': '°C', 'F': '°F'}).get(rest[0], rest[0])}" if rest else None


def _molecule(values: list[str]) -> str:
    """Lower the counts of atoms, and raise a charge."""
    tags = ["sub" if value.isdecimal() else "sup" if re.fullmatch(r"\d*[-+−]", value) else "span" for value in values]
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(tags, values, strict=True))


def _fraction(values: list[str]) -> str:
    *whole, numerator, denominator = values if len(values) > 1 else ["1", *values]
    parts = [part if part.isalnum() else f"({part})" for part in (numerator, denominator)]
    return " ".join(whole) + " " + "/".join(parts) if whole else " " + "/".join(parts)


_COMPUTED: dict[str, Callable[[list[str]], str | None]] = {
    "convert": _measure,
    "cvt": _measure,
    "frac": _fraction,
    "sfrac": _fraction,
    "sup": lambda values: f"<sup>{values[0]}</sup>",
    "sub": lambda values: f"<sub>{values[0]}</sub>",
    "e": lambda values: f"×10<sup>{values[0]}</sup>",
    "circa": lambda values: "c. " + " – ".join(values),
    "chem": _molecule,
    "angbr": lambda values: f"⟨{values[0]}⟩",
    "hlist": " · ".join,
    "transl": lambda values: values[-1],
    "transliteration": lambda values: values[-1],
}
