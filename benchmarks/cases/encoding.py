"""Encoding with today's models' tokenizers, beside `tokenizers`, in CPU seconds on one core."""

import json
import os
import time
from collections.abc import Callable, Iterable

import pyarrow.parquet as pq
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from benchmarks import multilingual_text, real_text
from benchmarks.bench import Bench
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.pretrained import load_vocabulary
from corpus_assets.tokenizer.settings import Normalizer, TokenizerSettings
from corpus_assets.tokenizer.trainer import train_vocabulary
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets.tokenizer.word_cuts import CL100K_PATTERN, SINGLE_DIGITS_PATTERN

_PUBLISHED = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "bert": "google-bert/bert-base-uncased",
    "t5": "google-t5/t5-small",
    "xlm_r": "FacebookAI/xlm-roberta-base",
    "mbert": "google-bert/bert-base-multilingual-cased",
}


def trained_like(model: str, texts: Iterable[str], size: int) -> Tokenizer:
    """A BPE with the split pattern and the options of `llama3` or `qwen2`."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=model == "llama3"))
    tokenizer.normalizer = normalizers.NFC() if model == "qwen2" else None
    split = pre_tokenizers.Split(Regex(CL100K_PATTERN if model == "llama3" else SINGLE_DIGITS_PATTERN), "isolated")
    bytes_alone = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Sequence([split, bytes_alone]), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    options = {"special_tokens": ["<|endoftext|>"], "initial_alphabet": alphabet, "show_progress": False}
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=size, **options))
    if model == "qwen2":
        tokenizer.add_tokens([AddedToken(token, normalized=False) for token in ("<tool_call>", "<|fim_prefix|>")])
    return tokenizer


def _vocabulary(name: str, bench: Bench, sample: list[Ragged]) -> Vocabulary:
    if name in _PUBLISHED:
        return load_vocabulary(bench.folder, _PUBLISHED[name], name)
    if name == "bpe":
        return train_vocabulary(TokenizerSettings(train="bpe"), lambda: sample)
    if name == "wordpiece":
        options = Normalizer(force_lowercase=True, strip_accents=True, force_english_keyboard=True)
        return train_vocabulary(TokenizerSettings(train="wordpiece", normalizer=options), lambda: sample)
    texts = (text for rows in sample for text in rows.strings().to_pylist())
    return Vocabulary.of(trained_like(name, texts, 32768), {})


def _compare(name: str, bench: Bench) -> None:
    texts = list(real_text.texts_of(bench.corpus))
    unseen = [Ragged.from_strings(own[at : at + 200]) for own in texts[2::6] for at in range(0, len(own), 200)]
    vocabulary = _vocabulary(name, bench, [Ragged.from_strings(own) for own in texts[::9][:2]])
    del texts
    _race(name, vocabulary, unseen)


def encode_languages(bench: Bench) -> None:
    """Vocabularies are trained on the first quarter of each language's documents, and all encode the rest."""
    folder, sample, unseen = bench.made("languages", multilingual_text.gather), [], {}
    for language in multilingual_text.LANGUAGES:
        texts = pq.read_table(folder / f"{language}.parquet")["text"].combine_chunks()
        sample.append(Ragged.from_strings(texts[: len(texts) // 4]))
        unseen[language] = [Ragged.from_strings(texts[at : at + 500]) for at in range(len(texts) // 4, len(texts), 500)]
    for name in ("bpe", "qwen2", "smollm2", "mbert", "xlm_r"):
        vocabulary = _vocabulary(name, bench, sample)
        for language, batches in unseen.items():
            _race(f"{name} on {language}", vocabulary, batches)


def _race(name: str, vocabulary: Vocabulary, unseen: list[Ragged]) -> None:
    """The ways take turns on each batch, so that the machine's drift hits all alike. Their caches start empty."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    encoder = Encoder(vocabulary)
    ways = {encoder.engine: encoder.encode}
    if encoder.engine == "gigatoken":  # and what takes over where it refuses a vocabulary
        ways["distinct words"] = encoder.by_distinct_words(json.loads(vocabulary.definition))
    seconds, same = dict.fromkeys([*ways, "reference"], 0.0), True

    def timed(label: str, way: Callable[[Ragged], Ragged], rows: Ragged) -> Ragged:
        started = time.process_time()
        ids = way(rows)
        seconds[label] += time.process_time() - started
        return ids

    for rows in unseen:
        expected = timed("reference", encoder.reference, rows).lists()
        for label, way in ways.items():
            ids = timed(label, way, rows).lists()
            same &= ids.cast(expected.type).equals(expected)
    size, reference = sum(len(rows.values) for rows in unseen) / 1e6, seconds.pop("reference")
    print(f"{name}, {size:.1f} MB: tokenizers {reference:.1f} s; same ids: {same}; engine at the end: {encoder.engine}")
    for label, own in seconds.items():
        print(f"  {label}: {own:.2f} s, {size / own:.0f} MB/s, {reference / own:.1f} times as fast", flush=True)


def _case(name: str) -> Callable[[Bench], None]:
    def case(bench: Bench) -> None:
        _compare(name, bench)

    case.__name__ = f"encode_{name}"
    return case


CASES = [_case(name) for name in ("llama3", "qwen2", "wordpiece", *_PUBLISHED)] + [encode_languages]
