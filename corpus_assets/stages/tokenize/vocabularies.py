"""Puts a tokenizer into the store by loading it, training it, or copying it from the previous release."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.manifest import SampleSize
from corpus_assets.release.tables import TOKENIZER_SAMPLE, read_column
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.store import Column, Draft, Entry, Store
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.corpus_steps.survivors import Survivors
from corpus_assets.stages.families.families import Families
from corpus_assets.stages.ingest.documents import ReadSummary, read_documents
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.ingest.probe import undamaged_part
from corpus_assets.stages.tokenize.mixed_sample import MixInputs, following_mix
from corpus_assets.tokenizer.pretrained import load_vocabulary, tokenizer_identity, with_framing_tokens
from corpus_assets.tokenizer.settings import TokenizerSettings
from corpus_assets.tokenizer.trainer import TextSample, train_up_to, train_vocabulary
from corpus_assets.tokenizer.vocabulary import TokenizerInfo, Vocabulary

_MOST_BYTES_PER_DOCUMENT = 1_000_000
_BATCH_BYTES = 2_000_000
_TRASH_SAMPLE_BYTES = 50_000_000

Trainer = Callable[[TokenizerSettings, TextSample], Vocabulary]


class StoredTokenizer(Entry[TokenizerInfo]):
    """A tokenizer's files in the store, with the keys of the documents that it was trained on."""

    kind = "tokenizers"
    version = 4
    # Per document of its training sample, if it has one. Their families must stay in train.
    uid, group_key, text_key = Column(), Column(), Column()

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.read(self.path)


def _save(draft: Draft[TokenizerInfo], vocabulary: Vocabulary, sample: SampleSize | None = None) -> None:
    vocabulary.write(draft.path)
    draft.info = vocabulary.describe().model_copy(update={"sample": sample})


def loaded(context: Context, name: str, key: str, settings: TokenizerSettings | None = None) -> StoredTokenizer:
    """Load the tokenizer `name` into the store, unless it is cached. Errors name the recipe's `key`.

    Pass `settings` for the recipe's main tokenizer, which must have a token that ends documents.
    """
    base = context.recipe.file.parent
    entry = context.store.entry(
        StoredTokenizer,
        tokenizer_identity(base, name),
        settings and [settings.eos, settings.bos, settings.special_tokens],
    )
    if not entry.ready():
        context.run("Loading the tokenizer", _load, [(entry, base, name, key, settings)])
    return entry


def _load(entry: StoredTokenizer, base: Path, name: str, key: str, settings: TokenizerSettings | None) -> None:
    vocabulary = load_vocabulary(base, name, key)
    if settings:
        vocabulary = with_framing_tokens(vocabulary, settings.eos, settings.bos, settings.special_tokens)
    with entry.create() as draft:
        _save(draft, vocabulary)


def inherited(store: Store, folder: Path, previous: ReleaseFolder | None = None) -> StoredTokenizer:
    """Copy an earlier release's tokenizer into the store. With `previous`, also copy its training sample's keys."""
    described = previous.manifest.tokenizer if previous else None
    entry = store.entry(StoredTokenizer, tokenizer_identity(folder, "."), described)
    if not entry.ready():
        with entry.create() as draft:
            sample = described.sample if described else None
            _save(draft, Vocabulary.read(folder), sample)
            if previous and sample:
                file = previous.folder / release.TOKENIZER_SAMPLE
                draft.append(**{name: read_column([file], name) for name in TOKENIZER_SAMPLE.names})
    return entry


def train_tokenizer(
    entry: StoredTokenizer, context: Context, survivors: Survivors, families: Families, mix: MixInputs | None
) -> None:
    """Train a tokenizer on a sample from a fixed share of the families, and write it to `entry`.

    With `mix`, the sample has about the mix of the budget or the phases.
    """
    recipe, corpus, duplicates, texts = context.recipe, survivors.corpus, survivors.duplicates, survivors.file_texts
    settings = recipe.tokenizer
    assert settings
    lengths = np.concatenate([text.lengths().astype(np.int32) for text in texts])
    lengths = np.minimum(lengths, _MOST_BYTES_PER_DOCUMENT)
    surviving = (duplicates.reason == Reason.KEPT) & np.isin(survivors.reason, [Reason.KEPT, Reason.JOINED])
    surviving[: corpus.first_record] = False
    candidates = _in_family_share(surviving, families.family, corpus.sources(), settings, recipe.seed)
    uids = duplicates.uid
    turns = scramble(uids[candidates], stable_number(recipe.seed, "tokenizer sample"))
    if mix:
        candidates = following_mix(context, mix, survivors, lengths * surviving, candidates, turns)
    else:
        candidates = candidates[np.argsort(turns)]
    count = np.searchsorted(np.cumsum(lengths[candidates], dtype=np.int64), settings.sample_bytes) + 1
    sample = np.sort(candidates[:count])
    shares = [(texts[number], rows) for number, rows, _ in corpus.by_block(sample)]
    keys = [corpus.blocks[number].text.text_digest[rows, 0] for number, rows, _ in corpus.by_block(sample)]
    drawn = {
        "uid": uids[sample],
        "group_key": corpus.groups()[sample],
        "text_key": np.concatenate([np.empty(0, np.uint64), *keys]).view(np.int64),
    }
    summary = SampleSize(documents=len(sample), bytes=int(lengths[sample].sum(dtype=np.int64)))
    context.run("Training the tokenizer", _train, [(entry, _trainer(context), settings, shares, drawn, summary)])


def _in_family_share(
    surviving: np.ndarray, family: np.ndarray, sources: np.ndarray, settings: TokenizerSettings, seed: int
) -> np.ndarray:
    """Return the surviving documents of a seeded share of the families, with at least one family per source."""
    documents = np.flatnonzero(surviving)
    draw = scramble(family[documents], stable_number(seed, "tokenizer families"))
    lowest = np.full(sources.max() + 1, 2**64 - 1, np.uint64)
    np.minimum.at(lowest, sources[documents], draw)
    return documents[(draw <= np.uint64(min(int(settings.family_share * 2**64), 2**64 - 1))) | np.isin(draw, lowest)]


def _trainer(context: Context) -> Trainer:
    """Choose the training function. A pilot's accepts text that is too little to fill the vocabulary."""
    return train_up_to if context.recipe.pilot else train_vocabulary


def _train(
    entry: StoredTokenizer,
    train: Trainer,
    settings: TokenizerSettings,
    shares: list[tuple[Entry, np.ndarray]],
    drawn: dict[str, np.ndarray],
    summary: SampleSize,
) -> None:
    def sample() -> Iterator[Ragged]:
        for text, rows in shares:
            text.read_ahead(rows)
            for chunk in chunks(text.lengths(rows), _BATCH_BYTES):
                starts = text.take(rows[chunk], _MOST_BYTES_PER_DOCUMENT)
                yield Ragged.from_texts([starts[row].tobytes().decode(errors="ignore") for row in range(len(starts))])

    with entry.create() as draft:
        _save(draft, train(settings, sample), summary)
        draft.append(**drawn)


def trained_for_trash(context: Context, pieces: list[Piece]) -> StoredTokenizer:
    """Train a tokenizer for the trash filter to count tokens with, on the raw text at the start of some pieces."""
    recipe = context.recipe
    texts = [piece for piece in pieces if not piece.source.pretokenized]
    chosen = sorted(
        texts, key=lambda piece: stable_number(recipe.seed, piece.spans[0].file.lasting_name, piece.spans[0].start)
    )[:64]
    stamps = [
        (
            piece.source.reading(),
            [(span.file.stamp, span.start, span.limit, *(span.draw or ())) for span in piece.spans],
        )
        for piece in chosen
    ]
    entry = context.store.entry(StoredTokenizer, "trash", stamps, recipe.tokenizer)
    if not entry.ready():
        context.run(
            "Training the trash filter", _train_for_trash, [(entry, _trainer(context), recipe.tokenizer, chosen)]
        )
    return entry


def _train_for_trash(entry: StoredTokenizer, train: Trainer, settings: TokenizerSettings, pieces: list[Piece]) -> None:
    pieces = list(map(undamaged_part, pieces))

    def sample() -> Iterator[Ragged]:
        for piece in pieces:
            left = min(settings.sample_bytes, _TRASH_SAMPLE_BYTES) // len(pieces)
            for documents in read_documents(piece, 0, _BATCH_BYTES, ReadSummary()):
                yield documents.payload
                if (left := left - len(documents.payload.values)) <= 0:
                    break

    with entry.create() as draft:
        _save(draft, train(settings, sample))
