"""Draws the windows of tokens that one run trains on, and cuts an evaluation set into windows."""

import itertools
from typing import NamedTuple

import numpy as np

from corpus_assets.commands.ablate.candidates import Candidate
from corpus_assets.commands.ablate.passages import first_bytes, sample_passages
from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.loader import TokenLoader
from corpus_assets.loader.files import loaded_output
from corpus_assets.release.layout import LOADER_MANIFEST
from corpus_assets.release.manifest import OutputEntry
from corpus_assets.release.reader import open_release
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.settings import TokenizerSettings
from corpus_assets.tokenizer.trainer import train_up_to
from corpus_assets.tokenizer.vocabulary import Vocabulary

# On a CPU the output layer is most of a tiny model's work: with 32,768 entries, a step takes ten times as long.
SMALL_VOCABULARY = 2048
_TOKENIZER_BYTES = 1_000_000
_MOST_BYTES_PER_TOKEN = 8
_LEAST_READ_BYTES = 250_000_000  # a run samples from whole shards that hold this much, or ten times what it needs


class Windows(NamedTuple):
    """Holds rows of `context_length + 1` tokens, in which inputs and labels overlap."""

    ids: np.ndarray
    counted: np.ndarray  # true for the tokens whose loss counts


class Draw(NamedTuple):
    """Holds what one run trains on, in order."""

    windows: Windows
    vocabulary: Vocabulary
    epochs: float  # the share of the release that the windows hold; over 1 if they repeat it


def has_tokens_of(candidate: Candidate, vocabulary: Vocabulary) -> bool:
    """Tell whether the loader can give this release's tokens to a model with this vocabulary."""
    tokenizer, formats = candidate.manifest.tokenizer, {output.format for output in candidate.manifest.outputs}
    return "megatron" in formats and bool(tokenizer and tokenizer.vocabulary == vocabulary.describe().vocabulary)


def draw_tokens(candidate: Candidate, vocabulary: Vocabulary, settings: Settings, seed: int) -> Draw:
    """Draw the release's own tokens and loss masks through the loader, with each phase in turn."""
    outputs = loaded_output(open_release(candidate.folder))
    entries = [OutputEntry.model_validate(output) for output in outputs if output["parts"][0]["split"] == "train"]
    sizes = np.array([sum(part.tokens for part in entry.parts_in("train")) for entry in entries])
    phases = []
    for entry, count in zip(entries, _window_counts(sizes / sizes.sum(), settings), strict=True):
        manifest = candidate.folder / entry.path / LOADER_MANIFEST
        try:
            loader = TokenLoader(manifest, settings.context_length, seed=seed, epochs=None)
        except ValueError as error:
            raise CorpusError(f"{candidate.folder}: {error}") from None
        shape = (count, settings.context_length + 1)
        phases.append(Windows(np.empty(shape, np.int32), np.empty(shape, bool)))
        for row, sample in enumerate(itertools.islice(loader.with_masks(), count)):
            phases[-1].ids[row], phases[-1].counted[row] = sample
    windows = Windows(*map(np.concatenate, zip(*phases, strict=True)))
    return Draw(windows, vocabulary, settings.run_tokens / int(sizes.sum()))


def draw_text(candidate: Candidate, vocabulary: Vocabulary | None, settings: Settings, seed: int) -> Draw:
    """Draw passages of each phase's text in turn, and encode them.

    Without a `vocabulary`, the run trains a small one on its own passages. One that all releases shared would favour
    the text that it came from, and would tie a run to the other releases in the comparison.
    """
    generator = np.random.default_rng(stable_number(candidate.train_identity, seed))
    shares = np.array([share for share, _ in candidate.phases])
    wanted = max(settings.run_tokens * _MOST_BYTES_PER_TOKEN, _TOKENIZER_BYTES)
    samples, read_bytes = [], list[int]()

    def random_priorities(passages: Ragged) -> np.ndarray:
        read_bytes.append(len(passages.values))
        return generator.random(len(passages))

    for share, portions in candidate.phases:
        texts = candidate.train_texts(portions, share * max(_LEAST_READ_BYTES, 10 * wanted), generator)
        samples.append(sample_passages(texts, settings.passage_bytes, share * wanted, random_priorities))
    vocabulary = vocabulary or train_up_to(
        TokenizerSettings(train="bpe", vocab_size=SMALL_VOCABULARY, reserved=1),
        lambda: [first_bytes(sample, share * _TOKENIZER_BYTES) for sample, share in zip(samples, shares, strict=True)],
    )
    encoder, length, phases, used_bytes = Encoder(vocabulary), settings.context_length, [], 0.0
    for sample, count in zip(samples, _window_counts(shares, settings), strict=True):
        stream = _framed(encoder.encode(sample), vocabulary)
        used_bytes += len(sample.values) * count * length / len(stream)
        per_epoch = max(len(stream) // length, 1)
        # Windows are shuffled, since a passage would otherwise fill a whole batch.
        order = np.concatenate([generator.permutation(min(count, per_epoch)) for _ in range(count // per_epoch + 1)])
        phases.append(_cut(np.resize(stream, per_epoch * length + 1), length)[order[:count]])
    ids = np.concatenate(phases)
    # The manifest counts no bytes for a source that came as tokens.
    epochs = used_bytes / max(candidate.manifest.counts.splits["train"].bytes, sum(read_bytes))
    return Draw(Windows(ids, np.ones(ids.shape, bool)), vocabulary, epochs)


def scored_windows(passages: Ragged, vocabulary: Vocabulary, length: int) -> Windows:
    """Cut passages into consecutive windows, in which each token of their text counts exactly once."""
    ids = Encoder(vocabulary).encode(passages)
    stream = _framed(ids, vocabulary)
    is_text = np.insert(np.ones(len(ids.values), bool), ids.offsets[:-1], False)
    padding = (0, -(len(stream) - 1) % length)
    return Windows(_cut(np.pad(stream, padding), length), _cut(np.pad(is_text, padding), length))


def _framed(ids: Ragged, vocabulary: Vocabulary) -> np.ndarray:
    """Concatenate rows of ids, with the end token before each."""
    eos = vocabulary.tokenizer.token_to_id(vocabulary.roles["eos_token"])
    return np.insert(ids.values.astype(np.int32), ids.offsets[:-1], eos)


def _cut(stream: np.ndarray, length: int) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(stream, length + 1)[::length]


def _window_counts(shares: np.ndarray, settings: Settings) -> list[int]:
    """Divide a run's windows among the phases."""
    return np.diff(np.rint(np.cumsum(shares) * settings.steps * settings.batch_size), prepend=0).astype(int).tolist()
