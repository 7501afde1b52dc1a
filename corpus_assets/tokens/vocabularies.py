"""Gets a tokenizer into the cache: loaded, trained, or taken from the previous release."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.context import Context
from corpus_assets.ingest.documents import Tally, read_documents
from corpus_assets.ingest.pieces import Piece
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.recipe.sections import TokenizerSettings
from corpus_assets.release import layout as release
from corpus_assets.release.tables import TOKENIZER_SAMPLE, read_column
from corpus_assets.runtime.files import sha256_of
from corpus_assets.runtime.fingerprint import stable_number
from corpus_assets.runtime.store import Cache, Draft, Entry
from corpus_assets.tokenizer.pretrained import load_vocabulary, local_files, with_framing_tokens
from corpus_assets.tokenizer.trainer import train_vocabulary
from corpus_assets.tokenizer.vocabulary import Vocabulary

_MOST_BYTES_PER_DOCUMENT = 1_000_000
_BATCH_BYTES = 2_000_000
_TRASH_SAMPLE_BYTES = 50_000_000


def _save(draft: Draft, vocabulary: Vocabulary) -> None:
    vocabulary.write(draft.path)
    draft.info.update(vocabulary.describe())


def tokenizer_identity(base: Path, name: str) -> str | list[str]:
    """A local tokenizer is known by its content, and one on the Hub by its name."""
    return [sha256_of(file) for file in local_files(base, name)] or name


def loaded(context: Context, name: str, key: str, settings: TokenizerSettings | None = None) -> Entry:
    """With `settings`, the tokenizer is the recipe's own, and must have a token that ends documents."""
    base = context.recipe.file.parent
    entry = context.cache.entry("tokenizers", tokenizer_identity(base, name), settings and [settings.eos, settings.bos])
    if not entry.ready():
        context.run("Loading the tokenizer", _load, [(entry, base, name, key, settings)])
    return entry


def _load(entry: Entry, base: Path, name: str, key: str, settings: TokenizerSettings | None) -> None:
    vocabulary = load_vocabulary(base, name, key)
    with entry.create() as draft:
        _save(draft, with_framing_tokens(vocabulary, settings.eos, settings.bos) if settings else vocabulary)


def inherited(cache: Cache, folder: Path, previous: release.Release | None = None) -> Entry:
    """A tokenizer that an earlier release holds. With `previous`, its sample comes along."""
    entry = cache.entry("tokenizers", tokenizer_identity(folder, "."), previous and previous.manifest["tokenizer"])
    if not entry.ready():
        with entry.create() as draft:
            _save(draft, Vocabulary.read(folder))
            if previous and (sample := previous.manifest["tokenizer"].get("sample")):
                file = previous.folder / release.TOKENIZER_SAMPLE
                draft.append(**{name: read_column([file], name) for name in TOKENIZER_SAMPLE.names})
                draft.info["sample"] = sample
    return entry


def trained(context: Context, corpus: Corpus, fates: Entry, families: Entry, texts: list[Entry]) -> Entry:
    """The entry also names the sampled documents, whose families must stay in train."""
    recipe = context.recipe
    settings = recipe.tokenizer
    assert settings
    entry = context.cache.entry("tokenizers", families.key, recipe.dedup.substring, settings, recipe.seed)
    if entry.ready():
        return entry
    lengths = np.concatenate([text.lengths().astype(np.int32) for text in texts])
    lengths = np.minimum(lengths, _MOST_BYTES_PER_DOCUMENT)
    surviving = (fates.load("reason") == Reason.KEPT) & (lengths > 0)
    candidates = _in_family_share(surviving, families.load("family"), corpus.sources(), settings, recipe.seed)
    uids = fates.mapped("uid")
    candidates = candidates[np.argsort(scramble(uids[candidates], stable_number(recipe.seed, "tokenizer sample")))]
    count = np.searchsorted(np.cumsum(lengths[candidates], dtype=np.int64), settings.sample_bytes) + 1
    sample = np.sort(candidates[:count])
    shares = [(texts[number], rows) for number, rows, _ in corpus.by_block(sample)]
    keys = [corpus.blocks[number].text.mapped("text_digest")[rows, 0] for number, rows, _ in corpus.by_block(sample)]
    drawn = {
        "uid": uids[sample],
        "group_key": corpus.column("group", np.int64)[sample],
        "text_key": np.concatenate([np.empty(0, np.uint64), *keys]).view(np.int64),
    }
    summary = {"documents": len(sample), "bytes": int(lengths[sample].sum(dtype=np.int64))}
    context.run("Training the tokenizer", _train, [(entry, settings, shares, drawn, summary)])
    return entry


def _in_family_share(
    surviving: np.ndarray, family: np.ndarray, sources: np.ndarray, settings: TokenizerSettings, seed: int
) -> np.ndarray:
    """The surviving documents of a fixed share of the families, and of at least one family per source."""
    documents = np.flatnonzero(surviving)
    draw = scramble(family[documents], stable_number(seed, "tokenizer families"))
    lowest = np.full(sources.max() + 1, 2**64 - 1, np.uint64)
    np.minimum.at(lowest, sources[documents], draw)
    return documents[(draw <= np.uint64(min(int(settings.family_share * 2**64), 2**64 - 1))) | np.isin(draw, lowest)]


def _train(
    entry: Entry,
    settings: TokenizerSettings,
    shares: list[tuple[Entry, np.ndarray]],
    drawn: dict[str, np.ndarray],
    summary: dict[str, int],
) -> None:
    def sample() -> Iterator[Ragged]:
        for text, rows in shares:
            text.read_ahead(rows)
            for own in chunks(text.lengths(rows), _BATCH_BYTES):
                starts = text.take(rows[own], _MOST_BYTES_PER_DOCUMENT)
                yield Ragged.from_texts([starts[row].tobytes().decode(errors="ignore") for row in range(len(starts))])

    with entry.create() as draft:
        _save(draft, train_vocabulary(settings, sample))
        draft.append(**drawn)
        draft.info["sample"] = summary


def trained_for_trash(context: Context, pieces: list[Piece]) -> Entry:
    """A tokenizer with the recipe's settings, trained on the raw starts of pieces. It only counts tokens."""
    recipe = context.recipe
    texts = [piece for piece in pieces if not piece.source.pretokenized]
    chosen = sorted(
        texts, key=lambda piece: stable_number(recipe.seed, piece.spans[0].file.lasting_name, piece.spans[0].start)
    )[:64]
    stamps = [(piece.source, [(span.file.stamp, span.start, span.limit) for span in piece.spans]) for piece in chosen]
    entry = context.cache.entry("tokenizers", "trash", stamps, recipe.tokenizer)
    if not entry.ready():
        context.run("Training the trash filter", _train_for_trash, [(entry, recipe.tokenizer, chosen)])
    return entry


def _train_for_trash(entry: Entry, settings: TokenizerSettings, pieces: list[Piece]) -> None:
    def sample() -> Iterator[Ragged]:
        for piece in pieces:
            left = min(settings.sample_bytes, _TRASH_SAMPLE_BYTES) // len(pieces)
            for documents in read_documents(piece, 0, _BATCH_BYTES, Tally()):
                yield documents.payload
                if (left := left - len(documents.payload.values)) <= 0:
                    break

    with entry.create() as draft:
        _save(draft, train_vocabulary(settings, sample))
