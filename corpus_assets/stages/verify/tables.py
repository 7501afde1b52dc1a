"""Runs the checks that need only the provenance tables and the tokenizer's files."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpus_assets.kernels.hashes import digests, scramble
from corpus_assets.kernels.keys import positions_in
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.release import layout as release
from corpus_assets.release.layout import DOCUMENTS, MANIFEST, REMOVED, SPLITS
from corpus_assets.release.manifest import InputIndex, Manifest
from corpus_assets.release.tables import SCHEMAS, kept_tables, read_batches, read_column, to_numpy
from corpus_assets.release.upgrade import read_upgraded, stored_schema
from corpus_assets.release.verification import Findings
from corpus_assets.stages.verify.distinctness import all_distinct
from corpus_assets.stages.verify.leaks import check_exclusions, check_families, check_shared_groups, held_out_keys
from corpus_assets.stages.verify.repeats import check_repeats
from corpus_assets.tokenizer.vocabulary import Vocabulary


def check_tables(folder: Path, manifest: Manifest) -> Findings:
    """Check the provenance tables' schemas, their accounting, repeats, leaks and exclusions, and the tokenizer."""
    findings = Findings()
    for name in SCHEMAS:
        if (folder / name).exists() or name in (DOCUMENTS, REMOVED, release.FAMILIES):
            with findings.reading("structure", name):
                findings.expect(
                    pq.read_schema(folder / name).equals(stored_schema(name, manifest)),
                    "structure",
                    name,
                    "its columns are wrong",
                )
    for check, file, run in [
        ("accounting", DOCUMENTS, _check_records),
        ("accounting", DOCUMENTS, _check_counts),
        ("budget", DOCUMENTS, check_repeats),
        ("families", DOCUMENTS, check_families),
        ("families", release.FAMILIES, check_shared_groups),
        ("exclusions", release.EXCLUDED, check_exclusions),
        ("tokenizer", release.TOKENIZER, _check_tokenizer),
    ]:
        with findings.reading(check, file):
            run(findings, folder, manifest)
    return findings


def _places_in_files(file: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Number each file's records consecutively, starting at the file's entry in `counted`, and advance `counted`.

    These numbers stand in for row numbers that have gaps, as in a pilot, or that restart in each archive member.
    """
    order, places = np.argsort(file, kind="stable"), np.empty(len(file), np.int64)
    places[order] = np.arange(len(file)) - np.searchsorted(file[order], file[order]) + counted[file[order]]
    np.add.at(counted, file, 1)
    return places


def _check_records(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check that each input record is listed exactly once, as either kept or removed."""
    inputs, index = manifest.inputs, InputIndex(manifest)
    sources = {source.code: source.name for source in manifest.counts.sources}
    numbers = {(entry.source, entry.file): number for number, entry in enumerate(inputs)}
    if read := [entry.file for entry in manifest.damaged_files if (entry.source, entry.file) in numbers]:
        findings.expect(False, "accounting", MANIFEST, f"it lists {read[0]} as damaged, and as an input too")
    starts = offsets_from([entry.records for entry in inputs])
    seen, counted = np.zeros(starts[-1], bool), np.zeros(len(inputs), np.int64)
    listed, in_members, earlier = 0, [np.empty(0, np.uint64)], [np.empty(0, np.uint64)]
    for name in (DOCUMENTS, REMOVED):
        for batch in read_batches(folder / name, ["source", "file", "row"]):
            files = batch["file"].combine_chunks().dictionary_encode()
            pairs, inverse = np.unique(
                files.indices.to_numpy().astype(np.int64) << 16 | to_numpy(batch["source"]), return_inverse=True
            )
            names = files.dictionary.to_pylist()
            named = [(sources.get(pair & 0xFFFF, ""), names[pair >> 16]) for pair in pairs.tolist()]
            entries = [index.find(*source_and_file) for source_and_file in named]
            file = np.array([numbers[entry.source, entry.file] if entry else -1 for entry in entries])[inverse]
            # The manifest counts an archive's records, and not each member's.
            pair_is_member = [bool(entry) and key not in numbers for entry, key in zip(entries, named, strict=True)]
            inner = np.array(pair_is_member)[inverse]
            rows = _places_in_files(file, counted) if manifest.pilot else to_numpy(batch["row"]).copy()
            if inner.any() and not manifest.pilot:
                paths = ["/".join(source_and_file) for source_and_file in named]
                seeds = digests(Ragged.from_texts(paths))[inverse[inner], 0]
                in_members.append(scramble(rows[inner], seeds))
                earlier.append(scramble(rows[inner] - 1, seeds)[rows[inner] != 0])
                rows[inner] = _places_in_files(file[inner], counted)
            known = (file >= 0) & (rows >= 0) & (starts[file] + rows < starts[file + 1])
            findings.expect(known.all(), "accounting", name, "it lists a record that no input has")
            seen[(starts[file] + rows)[known]] = True
            listed += len(batch)
    once = np.count_nonzero(seen)
    wrong = (
        f"{len(seen) - once:,} input records are in neither it nor {REMOVED}, and {listed - once:,} are listed twice"
    )
    findings.expect(seen.all() and listed == len(seen), "accounting", DOCUMENTS, wrong)
    keys = np.concatenate(in_members)
    unbroken = all_distinct(keys) and (positions_in(keys, np.concatenate(earlier)) >= 0).all()
    whole = all(count in (0, entry.records) for count, entry in zip(counted.tolist(), inputs, strict=True))
    findings.expect(unbroken and whole, "accounting", DOCUMENTS, "the rows of an archive's member repeat or have a gap")


def _check_counts(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check the manifest's counts against the provenance, and the total of tokens against the budget."""
    counts = manifest.counts
    names = [source.name for source in counts.sources]
    found: Counter[tuple[str, ...]] = Counter()
    for file in kept_tables(folder):
        for batch in read_upgraded(file, ["split", "source", "length", "copies"]):
            batch = batch.set_column(2, "length", pc.multiply(batch["length"].cast(pa.int64()), batch["copies"]))
            sums = batch.group_by(["split", "source"], use_threads=False).aggregate(
                [("length", "sum"), ("length", "count")]
            )
            for row in sums.to_pylist():
                found[SPLITS[row["split"]], names[row["source"]], "tokens"] += row["length_sum"]
                found[SPLITS[row["split"]], names[row["source"]], "documents"] += row["length_count"]
    tokens = sum(count for key, count in found.items() if key[2] == "tokens")
    for batch in read_batches(folder / REMOVED, ["reason"]):
        found.update({(row["values"],): row["counts"] for row in pc.value_counts(batch["reason"]).to_pylist()})
    stated = {(reason,): count for reason, count in counts.removed.items()} | {
        (split, source, unit): count
        for split in set(SPLITS) & set(counts.splits)
        for source, size in counts.splits[split].sources.items()
        for unit, count in [("documents", size.documents), ("tokens", size.tokens)]
    }
    right = found == stated and tokens == counts.tokens
    findings.expect(right, "accounting", MANIFEST, "its counts differ from the provenance")
    if "tokens" in (budget := manifest.settings.get("budget", {})):
        findings.expect(
            tokens == budget["tokens"],
            "budget",
            DOCUMENTS,
            f"it has {tokens:,} {manifest.unit}, not {budget['tokens']:,}",
        )


def _check_tokenizer(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check that the tokenizer matches the manifest, and that its training sample has no held-out uid or group."""
    if not (stated := manifest.tokenizer):
        return
    found = Vocabulary.read(folder / "tokenizer").describe()
    same = found == stated.model_copy(update={"sample": None})
    findings.expect(same, "tokenizer", release.TOKENIZER, "it is not the tokenizer that the manifest describes")
    if stated.sample:
        for column in ("uid", "group_key"):
            sampled = np.setdiff1d(read_column([folder / release.TOKENIZER_SAMPLE], column), [0])
            clear = not np.isin(held_out_keys(folder, column)[0], sampled).any()
            findings.expect(clear, "tokenizer", release.TOKENIZER_SAMPLE, "the sample draws on a held-out family")
