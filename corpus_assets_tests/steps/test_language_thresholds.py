"""`thresholds: fineweb2` on the quality filters. The figures here are from FineWeb-2's own configuration files."""

import random

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.steps.registry import parse_step, spell_step
from corpus_assets.steps.support.fineweb2 import thresholds_for
from corpus_assets_tests.steps.test_quality_filters import FILTERS, KOREAN, WORDS, made_texts
from corpus_assets_tests.support.steps import CHINESE, ENGLISH, GERMAN, JAPANESE, THAI, applied, details

FINEWEB2 = {"thresholds": "fineweb2"}
# Russian has more commas for each word than English.
RUSSIAN = """\
Река, как и ждали, поднялась за ночь, и к утру дорога, что идёт низом, ушла под воду.
Те, кто живёт у берега, видели это не раз, а потому, не споря, отогнали машины на холм.
Фермер сказал, что поля, если повезёт, высохнут за неделю, может быть, за две.
Школа всё это время работала, хотя некоторым детям пришлось плыть на лодке.
Когда вода спадёт, инженеры, видимо, осмотрят старый мост."""
RUSSIAN_LIMITS = {
    "gopher_repetition": {
        **dict.fromkeys(["max_repeated_paragraphs", "max_repeated_paragraph_chars", "max_repeated_line_chars"]),
        "max_repeated_lines": 0.322,
        **{f"max_top_{n}gram_chars": limit for n, limit in enumerate([0.184, 0.164, 0.146], 2)},
        **{f"max_repeated_{n}gram_chars": at for n, at in enumerate([0.168, 0.156, 0.145, 0.133, 0.121, 0.109], 5)},
    },
    "gopher_quality": {"max_mean_word_length": 11, "min_alphabetic_words": 0.713, "stop_words": ["в", "года", "он"]},
    "fineweb_quality": {
        "min_punctuated_lines": 0.231,
        "max_short_lines": None,
        "max_duplicate_line_chars": 0.1,
        "max_newlines_per_word": 0.139,
    },
}


@pytest.mark.parametrize("name", RUSSIAN_LIMITS)
def test_each_document_of_a_mixed_batch_is_judged_by_its_own_languages_figures(name):
    texts = made_texts([*WORDS, "в", "года", "он", "середина", "поднялась"])
    languages = random.Random(2).choices(["ru", "en", "br", None], k=len(texts))
    russian = [own and f"{own} for rus_Cyrl" for own in details({name: RUSSIAN_LIMITS[name]}, texts)]
    others = details(name, texts, language=languages)
    found = applied({name: FINEWEB2}, texts, language=languages)
    assert found["_removal"] == [(russian if code == "ru" else others)[at] for at, code in enumerate(languages)]
    assert found["_count_default_thresholds"] == [code != "ru" for code in languages]
    assert russian != others and None in russian


def test_russian_prose_breaks_an_english_rule_and_stays_under_its_own():
    assert details({"gopher_quality": {"language": "ru"}}, [RUSSIAN])[0].startswith("alphabetic_words")
    assert details({"gopher_quality": FINEWEB2 | {"language": "ru"}}, [RUSSIAN]) == [None]


@pytest.mark.parametrize("name", FILTERS)
def test_prose_stays_whole_in_every_script(name):
    texts = [ENGLISH, GERMAN, RUSSIAN, CHINESE, JAPANESE, THAI, KOREAN]
    found = applied({name: FINEWEB2}, texts, language=["en", "de", "ru", "zh", "ja", "th", "ko"])
    assert found["text"] == texts and not any(found["_removal"])


def test_c4_applies_only_where_fineweb2_has_no_figures():
    texts = [f"{GERMAN}\nMenü", f"{GERMAN} Ein {{Satz}}."] * 2
    found = applied({"c4_quality": FINEWEB2}, texts, language=["de", "de", "en", "en"])
    assert found["text"][:3] == [*texts[:2], GERMAN]
    assert found["_removal"] == [None, None, None, "curly_bracket_lines 1 > 0"]


@pytest.mark.parametrize("limit", [0.8, 0.79])
def test_a_given_limit_holds_for_every_language_even_if_it_is_the_default(limit):
    step = {"gopher_quality": FINEWEB2 | {"min_alphabetic_words": limit}}
    assert spell_step(parse_step(step)) == step
    assert details(step, [RUSSIAN], language=["ru"])[0].endswith(f"< {limit} for rus_Cyrl")


def test_recipes_without_thresholds_are_read_and_spelled_as_before():
    assert spell_step(parse_step({"gopher_quality": {"min_words": 50}})) == "gopher_quality"
    assert spell_step(parse_step({"gopher_quality": 20})) == {"gopher_quality": {"min_words": 20}}


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("ru rus RU-ru rus_Cyrl", ["rus_Cyrl"]),
        ("zh zh-Hant-TW cmn", ["cmn_Hani"]),
        ("no nb", ["nob_Latn"]),
        ("sq als_Latn", ["als_Latn"]),
        ("sr", ["srp_Cyrl", "srp_Latn"]),
        ("sr-Latn", ["srp_Latn"]),
        ("en als hin_Latn Python -", []),
    ],
)
def test_the_spellings_of_a_language(codes, expected):
    for code in codes.split():
        assert [thresholds.language for thresholds in thresholds_for(code)] == expected


def test_serbian_is_judged_by_the_script_of_each_document():
    found = details({"gopher_quality": FINEWEB2}, ["Река је порасла.", "Reka je porasla."], language=["sr", "sr"])
    assert found == ["words 3 < 50 for srp_Cyrl", "words 3 < 50 for srp_Latn"]


def test_words_are_counted_as_they_were_for_each_languages_figures():
    step = {"gopher_quality": FINEWEB2 | {"annotate": True}}
    texts = ["das Debian-Paket .", "das Debian-Paket .", "das - Paket .", "https://a.org/b-c-d-e .", "l ' eau"]
    found = applied(step, texts, language=["de", "ru", "de", "de", "fr"])
    assert found["alphabetic_words"][:4] == [2 / 3, 3 / 5, 2 / 4, 1 / 2]
    assert found["stop_words"][4] == 0  # the parts of l' are no stop words


@pytest.mark.parametrize("name", FILTERS)
def test_thresholds_without_a_language_are_an_error(name):
    with pytest.raises(CorpusError, match=f"{name}: thresholds needs each document's language"):
        details({name: FINEWEB2}, [GERMAN])
    with pytest.raises(CorpusError, match="the column language holds list"):
        details({name: FINEWEB2}, [GERMAN], language=[["de"]])
    with pytest.raises(ValueError, match="thresholds: Input should be 'fineweb2'"):
        parse_step({name: {"thresholds": "fineweb"}})
