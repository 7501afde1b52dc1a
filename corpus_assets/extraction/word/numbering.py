"""Works out the labels of numbered paragraphs, which Word computes and does not store."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

from corpus_assets.extraction.marks import roman_numeral
from corpus_assets.extraction.word.styles import value_of

BULLET = "•"


class Numbering:
    """Counts the paragraphs of each list. Ask for their labels in the document's order."""

    def __init__(self, root: Element) -> None:
        self._lists = {numbered.get("numId"): numbered for numbered in root.iterfind("num")}
        self._definitions = {definition.get("abstractNumId"): definition for definition in root.iterfind("abstractNum")}
        self._linked = {value_of(definition, "styleLink"): key for key, definition in self._definitions.items()}
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)  # lists of one definition count together
        self._begun: set[tuple[str, int]] = set()

    def next_label(self, list_id: str, depth: int) -> str:
        """Return a label such as `2.1` or `(a)`, BULLET, or nothing for a paragraph that shows none."""
        if (numbered := self._lists.get(list_id)) is None:
            return "" if list_id == "0" else BULLET
        key = value_of(numbered, "abstractNumId")
        if style := value_of(self._definitions.get(key), "numStyleLink"):
            key = self._linked.get(style, key)

        def setting(depth: int, name: str) -> str | None:
            path = f"lvl[@ilvl='{depth}']/{name}"
            return value_of(numbered, f"lvlOverride/{path}") or value_of(self._definitions.get(key), path)

        def shown(placeholder: re.Match[str]) -> str:
            level = int(placeholder[1]) - 1
            number = counts.setdefault(level, int(setting(level, "start") or 1))
            return _numeral(number, "decimal" if setting(depth, "isLgl") else setting(level, "numFmt") or "")

        counts = self._counts[key] = {level: count for level, count in self._counts[key].items() if level <= depth}
        restart = value_of(numbered, f"lvlOverride[@ilvl='{depth}']/startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else int(setting(depth, "start") or 1)
        self._begun.add((list_id, depth))
        pattern = setting(depth, "lvlText")
        if setting(depth, "numFmt") == "bullet":
            return "" if pattern and pattern.isspace() else BULLET
        return re.sub(r"%([1-9])", shown, f"%{depth + 1}." if pattern is None else pattern).strip()


def _numeral(number: int, style: str) -> str:
    if style.endswith("Letter") and 0 < number < 1000:
        numeral = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif style.endswith("Roman") and 0 < number < 4000:
        numeral = roman_numeral(number)
    else:
        numeral = "" if style == "none" else f"{number:02}" if style == "decimalZero" else str(number)
    return numeral.upper() if style.startswith("upper") else numeral
