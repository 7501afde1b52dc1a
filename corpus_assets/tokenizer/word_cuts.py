"""These rules say where a text can be cut so that its words, each encoded alone, give the whole text's ids.

Each rule makes only cuts that the tokenizer's own pre-tokenizer is sure to make, whatever the other characters are.
So a word may hold several pre-tokens. The rules know a character by its class from `character_classes`.
"""

from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.kernels.ragged import Ragged, read_only
from corpus_assets.kernels.word_cache import LETTER, word_starts
from corpus_assets.release.layout import Json
from corpus_assets.tokenizer.character_classes import (
    ALONE,
    APOSTROPHE,
    BREAK,
    DIGIT,
    MARK,
    NUMERIC,
    SPACE,
    TAB,
    UNDERSCORE,
    WIDE,
    CharacterClasses,
    classes_by_first_byte,
)

# cl100k's pattern without possessive quantifiers, which is Llama 3's. tokenizers misreads the possessive form, and
# gigatoken recognizes patterns by their exact text.
CL100K_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SINGLE_DIGITS_PATTERN = CL100K_PATTERN.replace("{1,3}", "")  # Qwen 2's
# These two keep combining marks with their letters. gigatoken knows no such form of cl100k's pattern.
MARKS_SINGLE_DIGITS_PATTERN = (  # Qwen 3.5's
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|"
    r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
O200K_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|"
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

_ANY = list(range(ALONE + 1))
_BLANK, _SOLID, _MARKS = [SPACE, TAB, BREAK], [LETTER, DIGIT], [APOSTROPHE, UNDERSCORE, MARK]
_PRINTED = _SOLID + _MARKS
_UNBLANK = [kind for kind in _ANY if kind not in _BLANK]
_LOCAL_NORMALIZERS = {"BertNormalizer", "NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"}
_LOCAL_REPLACEMENTS = [("``", '"'), ("''", '"'), (" {2,}", " "), (r"[^\x00-\x7F]+", "")]
_MARK_RUN = r" ?[[:punct:]]+"

# The classes of the two characters before a cut, and of the two after it.
_Rule = tuple[list[int], ...]


@dataclass(frozen=True)
class WordCuts:
    table: np.ndarray
    plain: str  # a pattern for the shapes of the words that are one pre-token, after any blank that gives no id

    def split(self, texts: Ragged, characters: CharacterClasses | None = None) -> tuple[Ragged, np.ndarray]:
        """Cut texts into words, more finely with `characters`. Return them, and the offsets of each text's words."""
        if characters:
            characters.judge(texts)
        classes = read_only(characters.classes) if characters else classes_by_first_byte()
        starts, edges = word_starts(texts.values, texts.offsets, classes, self.table)
        return Ragged(texts.values, starts), edges


def _cuts(rules: list[_Rule], plain: str) -> WordCuts:
    table = np.zeros((16,) * 4, np.uint8)
    for rule in rules:
        table[np.ix_(*rule)] = 1
    return WordCuts(read_only(table.ravel()), plain)


def _between(left: list[int], right: list[int], then: list[int] = _ANY, before: list[int] = _ANY) -> _Rule:
    """Return a rule that cuts between the classes `left` and `right`, after `before` and ahead of `then`."""
    return before, left, right, then


def word_cuts(definition: Json, tokenizer: Tokenizer) -> WordCuts | None:
    """Return the rules for cutting this tokenizer's words, or None if none fit its normalizer and pre-tokenizer."""
    normalizers, steps = _steps(definition["normalizer"]), _steps(definition["pre_tokenizer"])
    kinds = [step["type"] for step in steps]
    if kinds[-1:] == ["ByteLevel"]:
        usable = all(step["type"] == "NFC" for step in normalizers) and not steps[-1]["add_prefix_space"]
        return _byte_level_cuts(steps) if usable else None
    if kinds in (["Whitespace"], ["BertPreTokenizer"]):
        return punctuation_cuts(kinds == ["BertPreTokenizer"]) if all(map(_is_local, normalizers)) else None
    if kinds[-1:] != ["Metaspace"] or not steps[-1]["split"] or steps[-1]["replacement"] != "\u2581":
        return None
    if not all(_is_local(step) or _keeps_a_space(step) for step in normalizers):
        return None
    normalize = tokenizer.normalizer.normalize_str if normalizers else str
    as_space = [
        kind
        for kind, blanks in zip(_BLANK, [" ", "\t", "\r\n"], strict=True)
        if all(normalize(f"a{char}b") == "a b" for char in blanks)
    ]
    if kinds == ["Metaspace"] and SPACE in as_space:
        blanks = "".join(chars for kind, chars in zip(_BLANK, [" ", r"\t", r"\n"], strict=True) if kind in as_space)
        opening = f"[{blanks}]" + ("" if steps[0]["prepend_scheme"] == "never" else "?")
        return _cuts([_between(_PRINTED, as_space)], f"{opening}[!-~]+")
    if kinds[0] == "WhitespaceSplit" and len(kinds) == 2 and steps[1]["prepend_scheme"] == "always":
        usable = all(normalize(f"a{blank}b").split() == ["a", "b"] for blank in [*" \t\r\n", "  "])
        return _cuts(_at_blanks(), r"[ \t\n]?[!-~]+") if usable else None
    return None


def _at_blanks() -> list[_Rule]:
    """Return the rules that cut at whitespace. A word keeps the blank before it, which saves a cache look-up."""
    return [_between(_UNBLANK, _BLANK), _between(_BLANK, _BLANK, _UNBLANK)]


def punctuation_cuts(bert: bool) -> WordCuts:
    """Return the cuts for the Whitespace pre-tokenizer, or for BERT's, which takes `_` for punctuation too."""
    marks = _MARKS if bert else [APOSTROPHE, MARK]
    # A combining mark could turn the mark before it into a symbol, as it does "=" into U+2260.
    rules = [_between(_SOLID, marks, _PRINTED + _BLANK), _between(marks, _SOLID)]
    known = [*_PRINTED, ALONE]
    rules += [_between(known, [ALONE], known + _BLANK), _between([ALONE], _PRINTED)]
    return _cuts(_at_blanks() + rules, r"[ \t\n]?[A-Za-z0-9]+" if bert else r"[ \t\n]?\w+")


def _byte_level_cuts(steps: list[Json]) -> WordCuts | None:
    *first, last = steps
    # No cut follows a blank that could be the last of several, since the patterns look ahead to leave that one.
    rules = [_between(_PRINTED, [SPACE, TAB]), _between(_SOLID, _MARKS + [BREAK])]
    rules += [_between([LETTER, *_MARKS], [DIGIT]), _between([DIGIT], [LETTER])]
    if last["use_regex"] and [step["type"] for step in first] in ([], ["Digits"]):  # GPT-2's pattern; SmolLM2's
        opening = [LETTER, *_MARKS, WIDE] + ([] if first else [DIGIT, NUMERIC])
        rules += [
            _between(_MARKS, [BREAK]),
            _between([UNDERSCORE, MARK], [LETTER]),
            _between(_ANY, _BLANK, opening),
        ]
        rules += [_between([TAB, BREAK], opening)]  # the rule before has left that blank alone in its word
        if first:
            rules.append(_between(_BLANK, [DIGIT]))
            if first[0]["individual_digits"]:
                rules.append(_between([DIGIT], [DIGIT]))
        return _cuts(rules, rf" ?[A-Za-z]+|{_MARK_RUN}")
    if last["use_regex"] or len(first) != 1 or first[0]["type"] != "Split":
        return None
    pattern = first[0]["pattern"].get("Regex")
    if (
        pattern not in (CL100K_PATTERN, SINGLE_DIGITS_PATTERN)
        or first[0]["behavior"] != "Isolated"
        or first[0]["invert"]
    ):
        return None
    opening = [*_PRINTED, WIDE, NUMERIC]
    rules += [_between(_ANY, [SPACE, TAB], opening), _between([BREAK], opening)]
    rules += [_between(_MARKS, [LETTER], before=[*_MARKS, SPACE])]  # only a lone mark joins the letters after it
    if pattern == SINGLE_DIGITS_PATTERN:
        rules.append(_between([DIGIT], [DIGIT]))
    return _cuts(rules, rf"[ -&(-/:-@\[-`{{-~]?[A-Za-z]+|{_MARK_RUN}")


def _steps(part: Json | None) -> list[Json]:
    if part and part["type"] == "Sequence":
        return [step for child in part.get("normalizers") or part.get("pretokenizers") or () for step in _steps(child)]
    return [part] if part else []


def _replacement(normalizer: Json) -> tuple[str, ...] | None:
    return (*normalizer["pattern"].values(), normalizer["content"]) if normalizer["type"] == "Replace" else None


def _is_local(normalizer: Json) -> bool:
    """Tell whether a normalizer changes a word in the same way whatever its neighbours are."""
    return normalizer["type"] in _LOCAL_NORMALIZERS or _replacement(normalizer) in _LOCAL_REPLACEMENTS


def _keeps_a_space(normalizer: Json) -> bool:
    """Tell whether this is one of the extra normalizers of a converted SentencePiece model, which keep word breaks."""
    strips_the_end = normalizer["type"] == "Strip" and not normalizer["strip_left"]
    return strips_the_end or normalizer["type"] == "Precompiled" or _replacement(normalizer) == (" {2,}", "\u2581")
