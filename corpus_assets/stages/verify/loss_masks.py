"""Checks the loss masks in the token files against the checksums and counts that the provenance records."""

from pathlib import Path

import numpy as np

from corpus_assets.kernels.loss_masks import checksum_terms
from corpus_assets.outputs.protocol import TokenOutput
from corpus_assets.outputs.registry import token_outputs_of
from corpus_assets.outputs.streams import Layout
from corpus_assets.release import layout as release
from corpus_assets.release.manifest import Manifest, OutputEntry, PartEntry
from corpus_assets.release.tables import kept_tables, read_batches, to_numpy
from corpus_assets.release.verification import Findings
from corpus_assets.stages.verify.token_files import balance_name, weighted_sum, whole_documents

CHECK = "loss_masks"


def check_masks(folder: Path, format: TokenOutput, output: OutputEntry, part: PartEntry) -> Findings:
    """Check the size and values of one part's mask, and add the checksums of its documents to the balances."""
    findings, file = Findings(), format.mask_file(part.file)
    with findings.reading(CHECK, file):
        layout = format.read_layout(folder, output, format.stream_of(output, part))
        at = start = format.stream_start(part)
        balance = 0
        for mask in format.read_mask(folder / file):
            findings.expect(mask.max(initial=0) <= 1, CHECK, file, "its mask has values other than 0 and 1")
            places, padding = _in_stream(output, layout, at + np.flatnonzero(mask == 0))
            findings.expect(padding == _padding(output, layout, at, len(mask)), CHECK, file, "its padding has a loss")
            documents = np.searchsorted(layout.offsets, places, "right") - 1
            whole = documents < whole_documents(output, layout)
            places, documents = places[whole], documents[whole]
            balance += weighted_sum(checksum_terms(places - layout.offsets[documents]), layout.uids[documents])
            at += len(mask)
        findings.expect(at - start == part.tokens, CHECK, file, "its mask does not have a value for each token")
        if name := balance_name(format, output, part):
            findings.balances.append((CHECK, name, "loss masks", balance))
    return findings


def _in_stream(output: OutputEntry, layout: Layout, written: np.ndarray) -> tuple[np.ndarray, int]:
    """Map positions among the written tokens to the stream of documents. Leave out those of padding, and count them."""
    if not output.pack or layout.rows is None:
        return written, 0
    rows, columns = np.divmod(written, output.pack.length)
    places = layout.rows[rows] * output.pack.length + columns
    if not (fragments := layout.fragments):
        return places, 0
    numbers = np.searchsorted(fragments.place, places, "right") - 1
    within = places - fragments.place[numbers]
    filled = within < fragments.length[numbers]
    return (fragments.start[numbers] + within)[filled], int((~filled).sum())


def _padding(output: OutputEntry, layout: Layout, start: int, count: int) -> int:
    """Count the padding among `count` written tokens from `start` on, which are whole rows."""
    if not (output.pack and layout.fragments) or layout.rows is None:
        return 0
    length = output.pack.length
    numbers, _ = layout.fragments.in_rows(layout.rows[start // length : (start + count) // length], length)
    return count - int(layout.fragments.length[numbers].sum())


def check_mask_counts(folder: Path, manifest: Manifest) -> Findings:
    """Check the manifest's counts of the tokens with loss, and that each output that can hold masks has them."""
    findings, totals = Findings(), np.zeros(len(release.SPLITS), np.int64)
    with findings.reading(CHECK, release.DOCUMENTS):
        for file in kept_tables(folder):
            for batch in read_batches(file, ["split", "loss_tokens", "copies"]):
                splits, counts, copies = map(to_numpy, batch.columns)
                np.add.at(totals, splits, counts.astype(np.int64) * copies)
        agrees = totals.tolist() == [manifest.loss_tokens.get(split, 0) for split in release.SPLITS]
        findings.expect(agrees, CHECK, release.MANIFEST, "its loss_tokens are not those of the provenance")
    for format, output in token_outputs_of(manifest):
        problem = f"its {output.format} output does not say rightly whether it has loss masks"
        findings.expect(output.loss_masks == format.holds_masks, CHECK, release.MANIFEST, problem)
    return findings
