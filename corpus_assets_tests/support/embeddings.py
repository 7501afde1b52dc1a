"""A static embedding model over made-up words, texts on its subjects, and cosines that the product has no part in."""

import random

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from corpus_assets_tests.support.text import WORDS

KNOWN = sorted({word for word in WORDS if len(word) > 2})[:1200]
SUBJECTS = [KNOWN[start::3] for start in range(3)]
_IDS = {word: id for id, word in enumerate(["[UNK]", *KNOWN])}
_rng = np.random.default_rng(0)
# The words of one subject lean the same way.
_TABLE = (_rng.normal(size=(len(_IDS), 64)) + 0.15 * _rng.normal(size=(3, 64))[np.arange(len(_IDS)) % 3]).astype("f4")


def write_model(folder):
    """Write the model in model2vec's layout."""
    folder.mkdir()
    tokenizer = Tokenizer(models.WordLevel(_IDS, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file({"embeddings": _TABLE}, folder / "model.safetensors")


def about(subject, count, seed=0, words=40):
    rng = random.Random(f"{subject} {seed}")
    return [" ".join(rng.sample(SUBJECTS[subject], words)) for _ in range(count)]


def reworded(text, changes, seed=0):
    """Shuffle the words, which no shingle survives, and replace some."""
    rng, words = random.Random(seed), text.split()
    rng.shuffle(words)
    return " ".join(rng.sample(KNOWN, changes) + words[changes:])


def directions(texts):
    sums = np.array([_TABLE[[_IDS[word] for word in text.split() if word in _IDS]].sum(axis=0) for text in texts])
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)
