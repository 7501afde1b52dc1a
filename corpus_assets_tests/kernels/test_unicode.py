"""Every code point, through the encoders, the lexer and `normalize`.

By default, few of the code points are encoded where Unicode has none assigned, or only ideographs or Hangul syllables.
Set CORPUS_TEST_ALL_CODE_POINTS to encode them all.
"""

import os
import re
import sys
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
import unicodedata2
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from corpus_assets.kernels.characters import LETTER, classify
from corpus_assets.kernels.lexer import lex, squeeze, wide_characters
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.steps.mappers.normalize import Normalize
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets.tokenizer.word_cuts import CL100K_PATTERN, O200K_PATTERN
from corpus_assets_tests.support.text import documents

TIKTOKEN_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]"
    r"|\s+(?!\S)|\s+"
)


@cache
def characters():
    return [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]


@cache
def swept():
    def is_plain(character):
        if "\u3400" <= character <= "\ud7a3" and not "\ua000" <= character < "\uac00":
            return True
        return character >= "\U00020000" or unicodedata2.category(character) in ("Cn", "Co")

    if "CORPUS_TEST_ALL_CODE_POINTS" in os.environ:
        return characters()
    return [one for one in characters() if ord(one) % 251 == 0 or not is_plain(one)]


def telling_tokenizer(pattern=None, normalizer=None):
    """A BPE that merges bytes across every edge of a character, so that its ids show where the text was split."""
    level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    spelled = [level.pre_tokenize_str(chr(point))[0][0] for point in range(0xC0)]
    ends, ascii_bytes = [one[-1] for one in spelled[0x80:]], spelled[:0x80]
    starts = list(map(chr, range(0xC2, 0xF5)))
    merges = [(one, start) for one in ascii_bytes for start in starts]
    merges += [(end, one) for end in ends for one in ascii_bytes + starts]
    merges += [(one, other) for one in ascii_bytes for other in ascii_bytes]
    entries = sorted(level.alphabet()) + list(map("".join, merges))
    tokenizer = Tokenizer(models.BPE({entry: id for id, entry in enumerate(entries)}, merges))
    if pattern:
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(pattern), "isolated"), level])
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    if normalizer:
        tokenizer.normalizer = normalizer
    return tokenizer


def encoded_otherwise(tokenizer, encoder, texts):
    ours = encoder.encode(Ragged.from_texts(texts)).lists().to_pylist()
    theirs = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    return [text for text, ids, reference in zip(texts, ours, theirs, strict=True) if ids != reference.ids]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "normalizer", "context"),
    [
        (None, None, "{0}'s aa{0}11{0}!! {0}"),
        (CL100K_PATTERN, None, "{0}'s aa{0}11{0}!!x'{0}x"),
        (O200K_PATTERN, None, "aa{0}AA{0}AA{0}!!{0}aa"),
        (None, normalizers.NFC(), "a\u0345{0}\u0334 {1}"),
    ],
    ids=["gpt2", "cl100k", "o200k", "nfc"],
)
def test_the_fast_encoder_gives_the_references_ids_around_every_code_point(pattern, normalizer, context):
    tokenizer = telling_tokenizer(pattern, normalizer)
    encoder = Encoder(Vocabulary.of(tokenizer, {}))
    texts = [context.format(one, unicodedata2.normalize("NFD", one)) for one in swept()]
    assert encoded_otherwise(tokenizer, encoder, texts) == []
    if normalizer:  # each alone, since a text holds the composed character too
        assert encoded_otherwise(tokenizer, encoder, ["\U00011935\U00011930", "\U000105d2\u0307"]) == []
    assert encoder.engine == "gigatoken"


def test_only_words_with_a_disputed_character_are_left_to_the_reference(monkeypatch):
    tokenizer = telling_tokenizer(CL100K_PATTERN, normalizers.NFC())
    encoder, asked = Encoder(Vocabulary.of(tokenizer, {})), set()
    reference = encoder.reference
    monkeypatch.setattr(encoder, "reference", lambda rows: asked.update(rows.strings().to_pylist()) or reference(rows))
    # Too long for the sample that each batch is checked by.
    ordinary = [" ".join(documents(20)) + end for end in ("", "Café z\u0307 中文 😀 ไทย", "\ue000")]
    disputed = [ordinary[0] + end for end in ("\U00010940's", "a\u088f", "\u0c5ca")]
    for batch in (ordinary + disputed + ["short"], disputed[::-1] + ordinary + ["short"]):
        assert encoded_otherwise(tokenizer, encoder, batch) == []
    assert asked == {disputed[0][disputed[0].rindex(" ") :], "short"}  # the word cache can judge the other two itself


def test_a_pattern_that_the_two_read_differently_is_left_to_the_reference():
    tokenizer = telling_tokenizer(TIKTOKEN_PATTERN)
    level = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer.model = models.BPE({entry: id for id, entry in enumerate([*level, "99"])}, [("9", "9")])
    encoder = Encoder(Vocabulary.of(tokenizer, {}))
    assert encoded_otherwise(tokenizer, encoder, ["short", " ".join(documents(20)) + " 9999"]) == []


def test_wide_characters_are_found_wherever_they_stand():
    texts = ["x" * (number % 67) + character for number, character in enumerate(swept())]
    assert wide_characters(Ragged.from_texts(texts)).tolist() == [ord(one) for one in swept() if not one.isascii()]


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the reference is Python 3.11's own tables")
def test_text_that_python_3_11_knows_is_lexed_and_normalized_as_by_its_tables():
    """Stored releases hold digests and shingles that were made by those."""
    known = [one for one in characters() if unicodedata.category(one) not in ("Cn", "Co")]
    texts = [f"a{one}\u0323" for one in known]
    assert squeeze(Ragged.from_texts(texts))[0].strings().to_pylist() == [" ".join(one.split()) for one in texts]
    for form in ("NFC", "NFKC", "NFD", "NFKD"):
        normalized = Normalize(form=form).edit(pa.array(texts, pa.large_string()))
        assert normalized.to_pylist() == [unicodedata.normalize(form, text) for text in texts]

    unspaced = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    alone = set(re.findall(unspaced + "\U00020000-\U0003ffff]", "".join(known)))
    joins = np.array([(one.isalnum() or one == "_") and one not in alone for one in known])
    tokens = np.where(joins, 1, np.where(list(map(str.isspace, known)), 2, 3))
    assert np.array_equal(lex(Ragged.from_texts([f"a{one}a" for one in known])).lengths, tokens)


def test_newer_characters_are_lexed_and_normalized_alike_on_every_python():
    # Letters of Unicode 15, 16 and 17, which Python 3.11, 3.13 and 3.14 are the last not to know.
    assert lex(Ragged.from_texts(["a\U0001e4d0a", "a\u1c89a", "a\U00010940a"])).lengths.tolist() == [1, 1, 1]
    assert (classify(Ragged.from_texts(["\U0001e4d0\u1c89\U00010940"])) & LETTER).all()
    texts = pa.array(["\U0001e030", "\U0001ccd6", "\U000105d2\u0307"], pa.large_string())
    assert Normalize(form="NFKC").edit(texts).to_pylist() == ["\u0430", "A", "\U000105c9"]


def test_a_release_records_the_version_of_the_tables(every_output):
    assert every_output[0].manifest["unicode_version"] == unicodedata2.unidata_version
