"""Rewrites benchmark items in the forms in which they leak. It shares no code with the product's self-test."""

import random
import re
import textwrap
from typing import Any

_LABELS = ["{}. ", "({}) ", "{}) ", "**{}**: "]
_LEADS = [" ", "\n", "\nAnswer: ", "\nA: ", "\nThe correct answer is ", "\nSolution: "]
_NUMBER_WORDS = "two three four five six seven eight nine ten".split()  # noqa: SIM905
_DISTINCTIVE_WORDS = 12


def forms_of(item: dict[str, Any], fields: list[str], rng: random.Random) -> dict[str, str]:
    """Return the forms that apply to the item, by name. A long question is rewritten without its answer."""
    question, rest = item[fields[0]], item[fields[1]]
    whole = "\n".join([question, *rest] if isinstance(rest, list) else [question, rest])
    is_distinctive = len(re.findall(r"[^\W\d_]+", question)) >= _DISTINCTIVE_WORDS
    text = question if is_distinctive else whole
    curly = text.replace("'", "\u2019").replace('"', "\u201c").replace("-", "\u2013").replace(" ", "\u00a0 ")
    forms = {
        "verbatim": whole,
        "case and punctuation": re.sub(r"[^\w\s]", rng.choice(["", " "]), rng.choice([text.lower(), text.upper()])),
        "quotes and layout": textwrap.indent(textwrap.fill(curly, rng.randint(20, 70)), "> "),
    }
    if is_distinctive:
        forms["question alone"] = question
    if isinstance(rest, list):
        label, letters, gap = rng.choice(_LABELS), rng.choice(["ABCD", "abcd"]), rng.choice(["\n", " "])
        choices = [label.format(letter) + choice for letter, choice in zip(letters, rest, strict=False)]
        forms["lettered choices"] = gap.join([f"Question {rng.randint(1, 99)}: {question}", *choices])
        right = rest[item["answer"]]
        filled = question.replace(" _ ", f" {right} ")
        forms["right choice only"] = filled if filled != question else question + rng.choice(_LEADS) + right
    renumbered = re.sub(r"\d+", lambda number: str(int(number[0]) + rng.randint(1, 500)), text)
    if renumbered != text:
        forms["numbers changed"] = renumbered
    spelled = re.sub(rf"\b({'|'.join(_NUMBER_WORDS)})\b", lambda word: _other(word[0], rng), renumbered)
    if spelled != renumbered:
        forms["spelled numbers changed too"] = spelled
    return forms


def _other(word: str, rng: random.Random) -> str:
    return rng.choice([other for other in _NUMBER_WORDS if other != word])
