"""Training a BPE, against `tokenizers`."""

import os
import time
from collections.abc import Callable
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from benchmarks import real_text
from benchmarks.bench import Bench
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.settings import TokenizerSettings
from corpus_assets.tokenizer.trainer import train_vocabulary


def tokenizers(bench: Bench) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = list(real_text.texts_of(bench.corpus))
    sample = [Ragged.from_strings(own) for own in texts[::9]]
    unseen = [Ragged.from_strings(own[at : at + 200]) for own in texts[2::6] for at in range(0, len(own), 200)]
    size = sum(len(rows.values) for rows in unseen)

    def timed(work: Callable[[], Any]) -> tuple[Any, float]:
        started = time.process_time()
        return work(), time.process_time() - started

    fast, fast_seconds = timed(lambda: train_vocabulary(TokenizerSettings(train="bpe"), lambda: sample))
    slow = Tokenizer(models.BPE())
    slow.pre_tokenizer = fast.tokenizer.pre_tokenizer
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=32768, special_tokens=["<|endoftext|>"], initial_alphabet=alphabet, show_progress=False
    )
    _, slow_seconds = timed(
        lambda: slow.train_from_iterator((t for rows in sample for t in rows.strings().to_pylist()), trainer)
    )
    for name, vocabulary, seconds in [
        ("rustbpe", fast, fast_seconds),
        ("tokenizers", type(fast)(slow.to_str(), {}), slow_seconds),
    ]:
        encoder = Encoder(vocabulary)
        tokens = sum(len(encoder.encode(rows).values) for rows in unseen)
        print(f"BPE training with {name}: {seconds:.1f} s CPU, {size / tokens:.4f} bytes per token on unseen text")
    print("rustbpe repeats:", train_vocabulary(TokenizerSettings(train="bpe"), lambda: sample) == fast)
