"""The Gopher, C4 and FineWeb filters against their rules in plain Python. The consumer suite runs datatrove too."""

import random
import re
from collections import Counter

import pytest

from corpus_assets.kernels.characters import classify
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.kernels.words import LENGTH_SHIFT, MAX_LENGTH, split_words
from corpus_assets.steps.registry import parse_step
from corpus_assets_tests.support.steps import (
    CHINESE,
    ENGLISH,
    GERMAN,
    JAPANESE,
    THAI,
    applied,
    details,
    manual_sections,
    measures,
)

FILTERS = ["gopher_repetition", "gopher_quality", "c4_quality", "fineweb_quality"]
# Each of these is one word wherever it stands between spaces.
WORDS = ["the", "of", "with", "river", "été", "Straßenbahnhaltestelle", "42", ".", "?", "#", "...", "…", "-", "•"]
# Short words, short lines and many marks for each word, as plain Korean has.
KOREAN = """\
밤새 강물이 불어 아침에는 길이 물에 잠겼다.
강가에 사는 이들은 차를 언덕 위로 옮겼다.
한 농부는 밭이 한두 주면 마를 거라고 했다.
학교는 문을 열었고, 몇몇은 배로 왔다.
물이 빠지면, 낡은 다리를 살필 예정이다.
그때까지는 숲 쪽의 먼 길로 가야 한다.
비는 그쳤지만, 하늘은 아직 흐리다.
이장은 둑에 올라, 물의 높이를 쟀다."""


def made_texts(pieces, count=400):
    rng, texts = random.Random(1), []
    for _ in range(count):
        own = rng.sample(pieces, rng.randint(2, len(pieces)))
        lines = [" ".join(rng.choices(own, k=rng.randint(1, 14))) for _ in range(rng.randint(1, 8))]
        ends = ["\n", "\n", "\n", "\n\n", "\n\n\n", " \n"]
        texts.append("".join(rng.choice(lines) + rng.choice(ends) for _ in range(rng.randint(0, 9))) + lines[0])
    return texts


def repeats(items):
    return [item for at, item in enumerate(items) if item in items[:at]]


def repetition(text):
    words, found = text.split(), {}
    for unit, items in [("paragraph", re.split("\n\n+", text.strip())), ("line", re.split("\n+", text))]:
        found[f"repeated_{unit}s"] = len(repeats(items)) / len(items)
        found[f"repeated_{unit}_chars"] = len("".join(repeats(items))) / len(text)
    for n in (2, 3, 4):
        top = Counter(" ".join(words[at : at + n]) for at in range(len(words) - n + 1)).most_common(1)
        found[f"top_{n}gram_chars"] = sum(len(gram) * count for gram, count in top) / len(text)
    for n in range(5, 11):
        seen, at, chars = set(), 0, 0
        while len(gram := tuple(words[at : at + n])) == n:
            chars, at = (chars + len("".join(gram)), at + n) if gram in seen else (chars, at + 1)
            seen.add(gram)
        found[f"repeated_{n}gram_chars"] = chars / len(text)
    return found


def quality(text):
    words, lines = text.split(), text.splitlines()
    real = [word for word in words if word.isalnum()]
    return {
        "words": len(real),
        "mean_word_length": len("".join(real)) / max(len(real), 1),
        "hashes_per_word": text.count("#") / len(words),
        "ellipses_per_word": (text.count("...") + text.count("…")) / len(words),
        "bullet_lines": sum(line.startswith(("•", "-")) for line in lines) / len(lines),
        "ellipsis_lines": sum(line.rstrip().endswith(("...", "…")) for line in lines) / len(lines),
        "alphabetic_words": sum(map(str.isalpha, words)) / len(words),
        "stop_words": len({"the", "of", "with"} & set(words)),
    }


def line_shape(text):
    lines = [line for line in text.split("\n") if line.strip()]
    return {
        "punctuated_lines": sum(line.endswith((".", "?")) for line in lines) / len(lines),
        "short_lines": sum(len(line) <= 30 for line in lines) / len(lines),
        "duplicate_line_chars": len("".join(repeats(lines))) / len(text.replace("\n", "")),
        "newlines_per_word": text.count("\n") / len(text.split()),
    }


@pytest.mark.parametrize(
    ("name", "reference"),
    [("gopher_repetition", repetition), ("gopher_quality", quality), ("fineweb_quality", line_shape)],
)
def test_measures_are_those_of_the_plain_rules_with_any_line_ends(name, reference):
    texts = made_texts(WORDS)
    expected = list(map(reference, texts))
    for saved in (texts, [text.replace("\n", "\r\n") for text in texts]):
        found = measures(name, saved)
        assert "_removal" not in found
        for measure in expected[0]:
            assert found[measure] == pytest.approx([row[measure] for row in expected]), measure


def c4(text, terminal_punctuation):
    kept = []
    for line in map(str.strip, text.splitlines()):
        words, line = line.split(), re.sub(r"\[\d*]|\[edit]|\[citation needed]", "", line)
        ends_well = line.endswith(tuple(".?!\"'")) and not line.endswith("...")
        if max(map(len, words), default=0) > 25 or len(words) < 3 or (terminal_punctuation and not ends_well):
            continue
        if "lorem ipsum" in line.lower() or ("{" in line and "javascript" not in line.lower()):
            return None
        kept += [] if re.search("javascript|privacy policy|use cookies", line.lower()) else [line]
    return "\n".join(kept).strip()


@pytest.mark.parametrize("terminal_punctuation", [True, False])
def test_c4_leaves_the_lines_that_the_plain_rules_leave(terminal_punctuation):
    marks = ["[12]", "[]", "end.[edit]", "[citation needed]", "[x]", "JavaScript", "Privacy Policy", "use", "cookies"]
    texts = made_texts([*WORDS, *marks, 'said"', "done!", "x" * 26, "é" * 25, "Lorem ipsum", "{"], 1500)
    settings = {"terminal_punctuation": terminal_punctuation, "min_sentences": None, "max_word_chars": 25}
    result = applied({"c4_quality": settings}, texts)
    found = [None if detail else text for text, detail in zip(result["text"], result["_removal"], strict=True)]
    assert found == [c4(text, terminal_punctuation) for text in texts]
    assert None in found and sum(map(bool, found)) > 100


@pytest.mark.parametrize(
    "spaced",
    [
        "It|'s $|1,000.50|, is|n't it|?",
        '(|Mr. Smith|"|) left the U.S. in 1999|.',
        "a well|-|known 5|km walk|...|maybe",
        "see https://example.org/a-b|, or bob@example.org|.",
        "中|文|abc|。",
    ],
)
def test_words_are_cut_at_the_bars(spaced):
    texts = Ragged.from_texts([spaced.replace("|", "")])
    lengths = split_words(texts, classify(texts)).values >> LENGTH_SHIFT & MAX_LENGTH
    assert lengths.tolist() == list(map(len, re.split("[ |]", spaced)))


@pytest.mark.parametrize(
    ("name", "text", "detail", "off"),
    [
        ("gopher_repetition", ENGLISH + "\nBuy now" * 6, "repeated_lines 0.4167 > 0.3", "max_repeated_lines"),
        ("gopher_quality", "Some cats and the dogs", "words 5 < 50", "min_words"),
        ("gopher_quality", GERMAN, "stop_words 0 < 2", "min_stop_words"),
        ("c4_quality", "It is one. It is two.", "sentences 2 < 5", "min_sentences"),
        ("fineweb_quality", ENGLISH.replace(".", ""), "punctuated_lines 0 < 0.12", "min_punctuated_lines"),
    ],
    ids=lambda value: value[:20],
)
def test_a_removal_names_its_rule_and_null_turns_that_off(name, text, detail, off):
    assert details(name, [ENGLISH, text]) == [None, detail]
    assert details({name: {off: None}}, [text]) == [None]


@pytest.mark.parametrize("name", FILTERS)
def test_scripts_without_spaces_stay_whole_and_skipped_rules_are_counted(name):
    texts = [ENGLISH, CHINESE, JAPANESE, THAI]
    result = applied(name, texts)
    assert (result["_removal"], result["text"]) == ([None] * 4, texts)
    skipped = [values for column, values in result.items() if column.startswith("_count_skipped")]
    assert skipped and all(values[3] and not values[0] for values in skipped)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("columns", [{}, {"language": ["ko"] * 3}])
def test_plain_korean_stays_whole(name, columns):
    texts = [KOREAN, KOREAN.replace("\n", " "), KOREAN.replace("\n", "\n\n")]
    result = applied(name, texts, **columns)
    assert result["_removal"] == [None] * 3
    assert [text.split() for text in result["text"]] == [KOREAN.split()] * 3


def test_a_korean_syllable_counts_as_two_letters_and_three_words_as_four():
    found = measures("gopher_quality", ["강물이 3월에 불었다. OK", "가 힣 ꯀ"])
    assert found["words"] == [5, 3] and found["mean_word_length"] == pytest.approx([19 / 4, 5 / 3])
    assert found["alphabetic_words"][0] == pytest.approx(5 / 6)
    lines = ["가" * 15, "가" * 15 + ".", "河" * 16, "é" * 30]
    assert measures("fineweb_quality", lines)["short_lines"] == [1, 0, 0, 1]


def test_korean_that_is_no_prose_still_goes():
    assert details("gopher_quality", [" ".join(KOREAN.replace(" ", "").split() * 8)])[0].startswith("mean_word_length")
    assert details("fineweb_quality", ["처음으로.\n회사 소개\n오시는 길\n로그인"]) == ["short_lines 1 > 0.67"]
    assert details({"gopher_quality": {"stop_words": ["그리고", "그러나"]}}, [KOREAN]) == ["stop_words 0 < 2"]


def test_stop_words_count_in_capitals_too():
    assert details("gopher_quality", [ENGLISH.upper(), GERMAN.upper()], language=["en", "de"]) == [None, None]
    assert measures("gopher_quality", ["the THE of", "THE OF AND", "The Of"])["stop_words"] == [2, 3, 0]


def test_stop_words_are_those_of_each_documents_language():
    result = applied("gopher_quality", [GERMAN, ENGLISH, GERMAN, GERMAN], language=["de-AT", "de", "fi", None])
    assert result["_removal"] == [None, "stop_words 0 < 2", None, "stop_words 0 < 2"]
    assert result["_count_skipped_stop_words"] == [False, False, True, False]
    assert details({"gopher_quality": {"language": "de"}}, [GERMAN]) == [None]
    assert details({"gopher_quality": {"stop_words": ["Fluss", "Wald"]}}, [GERMAN]) == [None]


def test_shared_word_splitting_gives_what_each_text_gives_alone():
    texts, rng = manual_sections()[:30], random.Random(2)
    alone = {(name, text): measures(name, [text]) for name in FILTERS for text in texts}
    for name in FILTERS * 5:
        chosen = rng.choices(texts, k=rng.randint(1, 30))
        found = measures(name, chosen)
        assert found == {column: [alone[name, text][column][0] for text in chosen] for column in found}


@pytest.mark.parametrize("limit", [-1, "nan", "many"])
def test_a_threshold_must_be_a_number_from_zero(limit):
    with pytest.raises(ValueError, match="fineweb_quality.max_short_lines"):
        parse_step({"fineweb_quality": {"max_short_lines": limit}})
