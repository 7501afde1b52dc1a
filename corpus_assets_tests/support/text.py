"""Seeded text for tests."""

import random
import re
import unicodedata

_SYLLABLES = [c + v for c in "bcdfghjklmnprstvz" for v in "aeiou"]
_rng = random.Random(0)
WORDS = ["".join(_rng.choices(_SYLLABLES, k=_rng.randint(1, 4))) for _ in range(3000)]
AWKWARD = list("ab_ 1\n\t.,'`<>") + [
    "é",
    "e\u0301",
    "\u00a0",
    "中",
    "文",
    "😀",
    "\u2003",
    "ß",
    "\x1f",
    "\x85",
    "ไ",
    "٣",
]


def prose(rng, words):
    chosen = (WORDS[int(len(WORDS) * rng.random() ** 2)] for _ in range(words))
    return " ".join(word + "." * (rng.random() < 0.1) for word in chosen)


def documents(count, seed=0, words=(60, 140)):
    rng = random.Random(seed)
    return [prose(rng, rng.randint(*words)) for _ in range(count)]


def awkward(rng, longest=40):
    return "".join(rng.choices(AWKWARD, k=rng.randint(0, longest)))


def edited(text, changes, seed=0):
    rng, words = random.Random(seed), text.split()
    for _ in range(changes):
        words[rng.randrange(len(words))] = f"edit{rng.randrange(10**6)}"
    return " ".join(words)


def lexical_tokens(text):
    def unspaced(character):
        return unicodedata.name(character, "").startswith(("CJK", "THAI", "HIRAGANA", "KATAKANA"))

    return re.findall(r"\w+|\S", "".join(f" {c} " if unspaced(c) else c for c in text))


def shingles(text, width=5):
    tokens = lexical_tokens(text)
    return {tuple(tokens[at : at + width]) for at in range(len(tokens) - width + 1)}


def jaccard(a, b):
    return len(a & b) / (len(a | b) or 1)
