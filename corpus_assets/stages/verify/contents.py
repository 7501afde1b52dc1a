"""Checks that each output holds the documents that the provenance lists."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from corpus_assets.kernels.stretches import stretches
from corpus_assets.outputs.protocol import Output, TokenOutput
from corpus_assets.outputs.registry import outputs_of, whole_outputs
from corpus_assets.outputs.streams import Fragments, Layout
from corpus_assets.release import layout as release
from corpus_assets.release.manifest import (
    Manifest,
    OutputEntry,
    PartEntry,
)
from corpus_assets.release.tables import kept_tables, read_batches, to_numpy
from corpus_assets.release.verification import Findings
from corpus_assets.stages.verify.phases import documents_balance, planned_mixes
from corpus_assets.stages.verify.shares import KeptDocuments, Share
from corpus_assets.stages.verify.token_files import balance_name, weighted_sum, whole_documents


class _Provenance(KeptDocuments):
    """The provenance columns of one share's kept documents, against which the outputs are checked."""

    def __init__(self, folder: Path, share: Share, masked: bool) -> None:
        names = ["split", "source", "length", "checksum", "copies"]
        super().__init__(folder, share, [*names, "loss_checksum"] if masked else names)
        self.share = share
        self.split, self.source, self.length, self.checksum, self.copies = (self.columns[name] for name in names)


def check_contents(folder: Path, manifest: Manifest, share: Share) -> Findings:
    """Check that every output holds the documents of one share, as the provenance lists them.

    The first share also runs the checks that concern whole files.
    """
    findings = Findings()
    with findings.reading("uid_union", release.DOCUMENTS):
        provenance = _Provenance(folder, share, bool(manifest.loss_tokens))
        for entries in whole_outputs(manifest):
            seen = sum(_check_entry(findings, folder, manifest, *pair, provenance) for pair in entries)
            _check_copies(findings, entries[0][0], np.asarray(seen), provenance)
        if not share.number:
            _check_shards(findings, folder, manifest)
    return findings


def _check_copies(findings: Findings, format: Output, seen: np.ndarray, provenance: _Provenance) -> None:
    row = int((seen != provenance.copies)[:-1].argmax()) if len(seen) > 1 else 0
    uid, copies = provenance.uids[row], provenance.copies[row]
    wrong = f"the {format.format} output has uid {uid} {seen[row]:,} times, and the provenance says {copies:,}"
    findings.expect(seen[row] == copies, "uid_union", release.DOCUMENTS, wrong)


def _check_entry(
    findings: Findings,
    folder: Path,
    manifest: Manifest,
    format: Output,
    output: OutputEntry,
    provenance: _Provenance,
) -> np.ndarray:
    """Check that an entry's files have the share's documents in their splits and at their lengths. Count each one."""
    seen = np.zeros(len(provenance.uids), np.int32)
    names = [source.name for source in manifest.counts.sources]
    splits, sharded = [*release.SPLITS, release.SMALL], list[tuple[str, np.ndarray, np.ndarray]]()
    if manifest.phase_names:
        splits = splits[:1] if output.phase else splits[1:]
    for stream in format.streams(output, splits):
        if stream.split not in manifest.counts.splits and not stream.parts:
            continue
        file, parts = stream.uid_file, stream.parts
        with findings.reading("uid_union", file):
            layout, small = format.read_layout(folder, output, stream), stream.split == release.SMALL
            code = release.VALIDATION if small else release.SPLITS.index(stream.split)
            checksums = np.zeros(len(layout.uids), np.uint32)
            mask_checksums = np.zeros(len(layout.uids) if output.loss_masks else 0, np.uint32)
            for stretch in stretches(len(layout.uids)):
                positions = stretch.start + np.flatnonzero(provenance.share.holds(layout.uids[stretch]))
                rows = provenance.find(uids := layout.uids[positions])
                agrees = (provenance.uids[rows] == uids) & (provenance.split[rows] == code)
                agrees &= provenance.length[rows] == layout.offsets[positions + 1] - layout.offsets[positions]
                if stream.source:
                    agrees &= provenance.source[rows] == names.index(stream.source)
                wrong = f"uid {uids[~agrees][:1].sum()} is not in the provenance with this split, source and length"
                findings.expect(agrees.all(), "uid_union", file, wrong)
                checksums[positions] = provenance.checksum[rows]
                if output.loss_masks:
                    mask_checksums[positions] = provenance.columns["loss_checksum"][rows]
                np.add.at(seen, rows, np.int32(not small))
            if not provenance.share.number:
                once = not small or len(np.unique(layout.uids)) == len(layout.uids)
                findings.expect(once, "uid_union", file, "a uid occurs twice")
                _check_coverage(findings, file, format, output, layout, stream.split, parts)
            if isinstance(format, TokenOutput):
                named = _expect_content(findings, format, output, layout, parts, checksums)
                if output.loss_masks:
                    _expect_content(findings, format, output, layout, parts, mask_checksums, "loss_masks", "loss masks")
                if parts and not named and not provenance.share.number:
                    note = f"not checked in {output.path}, where max_rows cuts documents"
                    findings.notes.append(("token_content", note))
            if stream.split == "train" and format.arrangement.shards > 1 and manifest.counts.further_copies:
                sharded += _doubled(layout, parts, provenance)
    for file, rows, counts in sharded:
        crowded = counts > -(-seen[rows] // format.arrangement.shards)
        problem = f"it has more than its share of the copies of {crowded.sum():,} documents"
        findings.expect(not crowded.any(), "shards", file, problem)
    if output.parts_in("train") and planned_mixes(manifest):  # the check `phases` subtracts the provenance's side
        in_train = seen * (provenance.split == release.TRAIN)
        findings.balances.append(
            documents_balance(output, weighted_sum(in_train[:-1].astype(np.uint32), provenance.uids[:-1]))
        )
    return seen


def _doubled(
    layout: Layout, parts: list[PartEntry], provenance: _Provenance
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each train shard's file, and the rows and counts of the documents that it has more than once."""
    first = 0
    for part in parts:
        uids = layout.uids[first : first + part.rows]
        uids, counts = np.unique(uids[provenance.share.holds(uids)], return_counts=True)
        yield part.file, provenance.find(uids[counts > 1]), counts[counts > 1]
        first += part.rows


def _check_coverage(
    findings: Findings,
    file: str,
    format: Output,
    output: OutputEntry,
    layout: Layout,
    split: str,
    parts: list[PartEntry],
) -> None:
    """Check that a split's parts follow each other without gaps, and together hold its whole stream."""
    total = int(layout.offsets[-1])
    if output.pack and layout.rows is not None:
        pack, available = output.pack, total // output.pack.length
        if layout.fragments:
            available = int(layout.fragments.place[-1]) // pack.length + 1
            sound = _fragments_tile(layout.fragments, layout.offsets, pack.length)
            findings.expect(
                sound, "uid_union", file.replace(".ids.", ".fragments."), "the fragments do not add up to the documents"
            )
        wanted = min(available, pack.max_rows or available) if split == "train" else available
        used = np.zeros(available, bool)
        used[layout.rows] = True
        sound = len(layout.rows) == used.sum() == wanted == available - pack.splits[split].rows_cut
        findings.expect(sound, "uid_union", file.replace(".ids.", ".rows."), "packed rows are missing or repeated")
        total = wanted * pack.length
    ends = np.cumsum([0] + [part.tokens for part in parts])
    follow = format.uids_beside_parts or [part.offset for part in parts] == ends[:-1].tolist()
    findings.expect(
        follow and ends[-1] == total and layout.offsets[0] == 0,
        "uid_union",
        file,
        f"the files of {split} do not add up to the tokens that it lists",
    )


def _fragments_tile(fragments: Fragments, offsets: np.ndarray, length: int) -> bool:
    """Tell whether the fragments of best-fit packing make up the documents exactly, and fit in their rows.

    Each token must be in exactly one fragment, only whole rows may be cut off a document, and padding may lie only at
    the end of a row.
    """
    order = np.argsort(fragments.start)
    starts, stops = fragments.start[order], (fragments.start + fragments.length)[order]
    tiled = np.array_equal(np.append(starts, offsets[-1]), np.append(0, stops)) and (stops > starts).all()
    ends_document = np.isin(stops, offsets)
    cut_rightly = ends_document.sum() == len(offsets) - 1 and ((stops - starts)[~ends_document] == length).all()
    ends = np.append(0, fragments.place + fragments.length)
    follow = (fragments.place == ends[:-1]) | (fragments.place == -(-ends[:-1] // length) * length)
    return bool(
        tiled and cut_rightly and follow.all() and (fragments.place % length + fragments.length <= length).all()
    )


def _expect_content(
    findings: Findings,
    format: TokenOutput,
    output: OutputEntry,
    layout: Layout,
    parts: list[PartEntry],
    checksums: np.ndarray,
    check: str = "token_content",
    summed: str = "ids",
) -> bool:
    """Subtract the parts' expected checksums from their balances. Return whether any part can be checked."""
    named = {name: part for part in parts if (name := balance_name(format, output, part))}
    for name, part in named.items():
        rows = slice(whole_documents(output, layout))
        if name == part.file and not format.uids_beside_parts:
            rows = slice(*np.searchsorted(layout.offsets, [part.offset, part.offset + part.tokens]))
        findings.balances.append((check, name, summed, -weighted_sum(checksums[rows], layout.uids[rows])))
    return bool(named)


def _check_shards(findings: Findings, folder: Path, manifest: Manifest) -> None:
    """Check that no part is empty, and that train shards which were written together differ by at most a document."""
    batches = (batch for file in kept_tables(folder) for batch in read_batches(file, ["length"]))
    longest = max(to_numpy(batch["length"]).max() for batch in batches)
    for format, output in outputs_of(manifest):
        for part in output.parts:
            findings.expect(part.tokens > 0, "shards", part.file, "it is empty")
        generations = defaultdict[int, list[PartEntry]](list)
        for part in output.parts_in("train") if format.arrangement.shards > 1 else ():
            if not part.trimmed:
                generations[part.generation].append(part)
        for train in generations.values():
            least, most = (pick(train, key=lambda part: part.tokens) for pick in (min, max))
            gap = most.tokens - least.tokens
            findings.expect(gap <= longest, "shards", most.file, f"it has {gap:,} tokens more than {least.file}")
        allowed = format.arrangement.append or not output.is_appended
        findings.expect(
            allowed, "shards", release.MANIFEST, f"its {output.format} output is appended to without append"
        )
