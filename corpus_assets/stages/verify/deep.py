"""Reads a release's text back, and looks in it for copies and near copies of the heldouts and of what is excluded.

It uses neither the build's MinHash index nor its verdicts: candidates come from samples of shingles, and a heldout's
near copy is confirmed by its exact similarity.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpus_assets.kernels.containment import compare
from corpus_assets.kernels.hashes import digests
from corpus_assets.kernels.keys import look_up
from corpus_assets.kernels.lexer import as_sets, lex, shingle, squeeze
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.released_documents import Portion, ReleasedDocuments
from corpus_assets.recipe.sections import FamilySettings, Near
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.manifest import Manifest, PartEntry
from corpus_assets.release.signatures import QUOTED_SHARE, SHINGLE_TOKENS, are_quotable, named_by_own_uid
from corpus_assets.release.tables import SCHEMAS, kept_tables, read_batches, read_column, to_numpy
from corpus_assets.release.verification import Findings
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.runner import Runner
from corpus_assets.runtime.store import Column, Entry, Store
from corpus_assets.stages.dedup.sampled_texts import SampleIndex, Samples, stored_samples
from corpus_assets.stages.verify.document_parts import PartFinder
from corpus_assets.stages.verify.joins import check_excluded_records

DEEP_CHECKS = {
    "heldout_text": "No text in train is a copy of a heldout or, under near dedup, a near copy",
    "excluded_text": "No released text is a copy, near copy or whole quotation of an excluded one",
}
_HELDOUT_SAMPLE = 32
_SAMPLE_MARGIN = 0.35  # below the threshold; four times the standard error of so small a sample, or more
_MOST_FAILURES = 20  # of one check in one portion


class _Heldouts(Entry[Info]):
    """Holds as its rows the heldouts' texts, and the files of those that are repositories."""

    uid = Column()


@dataclass(frozen=True)
class _Search:
    """Holds what the workers look for."""

    documents: ReleasedDocuments
    finder: PartFinder
    near: Near | None
    least_chars: int
    truncated: np.ndarray  # the uids of documents that a budget cut short, whose new ends no build compares
    heldouts: _Heldouts
    heldout_index: SampleIndex
    excluded: "_Excluded | None"


class _Excluded(Entry[Info]):
    """Holds what a release remembers of excluded texts: all digests, and the columns of the signatures."""

    digest, uid, quotable = Column(), Column(), Column()
    # Whether the build found it too common to bar. A budget may have hidden that, so it cannot be counted again.
    is_common = Column()

    @property
    def index(self) -> SampleIndex:
        return SampleIndex(self.path.with_name(f"{self.key}-index"))


def check_deep(runner: Runner, folder: Path) -> Findings:
    """Run the checks of `DEEP_CHECKS`. A release without heldouts or takedowns has nothing to look for."""
    findings = Findings()
    with findings.reading("heldout_text", release.MANIFEST), tempfile.TemporaryDirectory() as scratch:
        opened, store = ReleaseFolder.open(folder), Store(Path(scratch))
        documents, manifest = ReleasedDocuments(opened), opened.manifest
        check_excluded_records(findings, folder, manifest)
        search = _Search(
            documents,
            PartFinder(manifest, documents.is_decoded),
            _promised_near(manifest),
            FamilySettings.model_validate(manifest.settings.get("families", {})).link_min_chars,
            read_column(kept_tables(folder), "uid")[read_column(kept_tables(folder), "truncated")],
            store.entry(_Heldouts),
            store.entry(SampleIndex, "heldouts"),
            _index_excluded(store.entry(_Excluded, "excluded"), folder),
        )
        if search.excluded and not (folder / release.EXCLUDED_SIGNATURES).exists():
            findings.notes.append(
                ("excluded_text", "this release has no signatures, so only exact copies can be found")
            )
        if search.excluded and (common := np.count_nonzero(search.excluded.is_common)):
            findings.notes.append(("excluded_text", f"quotations of {common:,} common texts are allowed"))
        heldouts = documents.portions(list(release.SPLITS[1:]))
        if heldouts:
            runner.run("Reading heldouts", _index_heldouts, [(search, heldouts)])
        tasks = [(search, portion, bool(heldouts)) for portion in documents.portions([release.SPLITS[release.TRAIN]])]
        tasks += [(search, portion, False) for portion in heldouts if search.excluded]
        for found in runner.run("Searching the text", _search, tasks if heldouts or search.excluded else []):
            findings.add(found)
    return findings


def _promised_near(manifest: Manifest) -> Near | None:
    """Return the settings under which near copies of heldouts are kept out of train, if the release promises that."""
    inherited = manifest.frozen_settings.near if manifest.changes and manifest.changes.same_heldouts else None
    settings = manifest.settings.get("dedup", {}).get("near", inherited)
    return None if settings is None else Near.model_validate(settings)


def _index_excluded(entry: _Excluded, folder: Path) -> _Excluded | None:
    if not (folder / release.EXCLUDED).exists():
        return None
    known = [read_column([folder / release.EXCLUDED], name)[:, 0] for name in ("text_digest", "read_digest")]
    file, signatures = folder / release.EXCLUDED_SIGNATURES, [SCHEMAS[release.EXCLUDED_SIGNATURES].empty_table()]
    table = pa.concat_tables([*signatures, *(read_batches(file) if file.exists() else ())])
    entry.index.write(stored_samples(table))
    with entry.create() as draft:
        draft.append(digest=np.unique(np.concatenate(known)))
        draft.append(uid=to_numpy(table["uid"]), quotable=are_quotable(table))
        draft.append(is_common=~to_numpy(table["bars_quotations"]) & ~named_by_own_uid(table))
    return entry


def _index_heldouts(search: _Search, portions: list[Portion]) -> None:
    samples, width = [], (search.near or Near()).shingle
    with search.heldouts.create() as draft:
        for uids, texts in (batch for portion in portions for batch in search.documents.read(portion)):
            texts, uids = _comparable(search, uids, texts)
            draft.append_rows(texts)
            draft.append(uid=uids)
            samples.append(Samples.of(texts, width, _HELDOUT_SAMPLE if search.near else 0))
    search.heldout_index.write(Samples.joined(samples))


def _comparable(search: _Search, uids: np.ndarray, documents: Ragged) -> tuple[Ragged, np.ndarray]:
    """Return the texts and files that are long enough to tie families, each with its document's uid."""
    parts = search.finder.of(documents)
    uids = uids[parts.documents]
    rows = np.flatnonzero((squeeze(parts.texts)[1] >= max(search.least_chars, 1)) & ~np.isin(uids, search.truncated))
    return parts.texts.take(rows), uids[rows]


def _search(search: _Search, portion: Portion, for_heldouts: bool) -> Findings:
    findings, place = Findings(), portion.place
    file = place.file if isinstance(place, PartEntry) else place.parts[0].file
    problems: dict[str, list[str]] = {
        check: [] for check, due in zip(DEEP_CHECKS, [for_heldouts, search.excluded], strict=True) if due
    }
    for uids, texts in search.documents.read(portion):
        if for_heldouts:
            problems["heldout_text"] += _heldout_copies(search, *_comparable(search, uids, texts))
        if search.excluded:
            parts = search.finder.of(texts)
            problems["excluded_text"] += _excluded_copies(search, search.excluded, parts.texts, uids[parts.documents])
    for check, found in problems.items():
        for problem in found[:_MOST_FAILURES] or [""]:
            findings.expect(not problem, check, file, problem)
    return findings


def _heldout_copies(search: _Search, texts: Ragged, uids: np.ndarray) -> list[str]:
    near = search.near or Near()
    found = search.heldout_index.overlaps(texts, near.shingle)
    likely = found.similarity >= near.threshold - _SAMPLE_MARGIN
    rows, heldouts, is_copy = found.row[likely], found.text[likely], found.is_copy[likely]
    similarity, heldout_uids = np.ones(len(rows)), search.heldouts.uid[heldouts]
    if len(pairs := np.flatnonzero(~is_copy)):
        (train_rows, train_places), (held_rows, held_places) = (
            np.unique(side[pairs], return_inverse=True) for side in (rows, heldouts)
        )
        train, held = (
            as_sets(shingle(lex(side), near.shingle))
            for side in (texts.take(train_rows), search.heldouts.take(held_rows))
        )
        shared, sizes = compare(train, train_places, held, held_places, np.ones(len(pairs), bool))
        similarity[pairs] = shared / (sizes + held.lengths[held_places] - shared)
    return [
        f"uid {uids[rows[pair]]} has similarity {similarity[pair]:.3f} with heldout {heldout_uids[pair]}"
        for pair in np.flatnonzero(similarity >= near.threshold)[:_MOST_FAILURES]
    ]


def _excluded_copies(search: _Search, excluded: _Excluded, texts: Ragged, uids: np.ndarray) -> list[str]:
    normalized, characters = squeeze(texts)
    copies = np.flatnonzero(look_up(excluded.digest, digests(normalized)[:, 0])[0] & (characters > 0))
    problems = [f"uid {uid} has the text of an excluded document" for uid in uids[copies[:_MOST_FAILURES]]]
    found = excluded.index.overlaps(texts, SHINGLE_TOKENS)
    is_near = (found.similarity >= (search.near or Near()).threshold) & ~np.isin(uids[found.row], search.truncated)
    quotes = (found.of_text >= QUOTED_SHARE) & excluded.quotable[found.text] & ~excluded.is_common[found.text]
    excluded_uids = excluded.uid[found.text]
    return problems + [
        f"uid {uids[found.row[pair]]} {'resembles' if is_near[pair] else 'quotes'} excluded {excluded_uids[pair]}"
        for pair in np.flatnonzero(is_near | quotes)[:_MOST_FAILURES]
    ]
