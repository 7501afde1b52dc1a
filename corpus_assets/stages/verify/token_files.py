"""Checks the bytes of each token file against the documents that it should hold."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corpus_assets.kernels.hashes import token_sums
from corpus_assets.kernels.keys import positions_of
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.outputs.protocol import Output, TokenOutput
from corpus_assets.outputs.streams import Fragments, Layout
from corpus_assets.release.layout import MANIFEST
from corpus_assets.release.manifest import (
    FramingIds,
    OutputEntry,
    PartEntry,
)
from corpus_assets.release.verification import Findings
from corpus_assets.stages.verify.markers import note_markers


@dataclass(frozen=True)
class TokenRules:
    """The rules that the token ids of every output must obey."""

    framing: FramingIds
    largest_id: int
    control_ids: list[int]  # those that may not occur inside a document, except as the markers of its source


def balance_name(format: TokenOutput, output: OutputEntry, part: PartEntry) -> str | None:
    """Return the name under which the part's checksums are summed for the check `token_content`.

    That is the part's file, or its split if documents run across parts. Return None if `max_rows` cut rows, since the
    content then cannot be checked.
    """
    if output.pack and output.pack.splits[part.split].rows_cut:
        return None
    return f"{output.path} ({part.split})" if format.splits_documents or output.pack else part.file


def weighted_sum(checksums: np.ndarray, uids: np.ndarray) -> int:
    """Sum the documents' checksums modulo 2**32, each weighted by its uid so that swapped contents are noticed."""
    return int((checksums * (uids.astype(np.uint32) | np.uint32(1))).sum(dtype=np.uint32))


def whole_documents(output: OutputEntry, layout: Layout) -> int:
    """Count the stream's documents that are written in full. Plain packing drops the remainder after the last row."""
    if layout.rows is None or not output.pack or layout.fragments:
        return len(layout.uids)
    return int(np.searchsorted(layout.offsets, len(layout.rows) * output.pack.length, "right")) - 1


def check_part(folder: Path, rules: TokenRules, format: TokenOutput, output: OutputEntry, part: PartEntry) -> Findings:
    """Check one token file's structure, id range, framing and control ids, and sum its documents' checksums."""
    findings = Findings()
    with findings.reading("structure", format.layout_file(part)):
        layout = format.read_layout(folder, output, format.stream_of(output, part))
        with findings.reading("structure", part.file):
            format.check_part(findings, folder, output, part, layout)
            _check_tokens(findings, folder, rules, format, output, part, layout)
    return findings


def check_output(folder: Path, format: Output, output: OutputEntry, checksums: dict[str, str]) -> Findings:
    """Check an output as a whole: its entry in the manifest, and whatever its format checks."""
    findings = Findings()
    agrees = (output.format, output.path, output.model_extra) == (format.format, format.folder, format.manifest_keys())
    findings.expect(agrees, "structure", MANIFEST, f"its {output.format} output does not agree with its settings")
    with findings.reading("structure", output.path or MANIFEST):
        format.check_output(findings, folder, output, checksums)
    return findings


def _check_tokens(
    findings: Findings,
    folder: Path,
    rules: TokenRules,
    format: TokenOutput,
    output: OutputEntry,
    part: PartEntry,
    layout: Layout,
) -> None:
    """Read a part's tokens in batches, check them against `layout`, and add their checksum to the balances."""
    file = part.file
    at = start = format.stream_start(part)
    rows = balance = 0
    for tokens, lengths in format.read_part(folder / file, output.dtype):
        inside = int(tokens.min()) >= 0 and int(tokens.max()) <= rules.largest_id
        findings.expect(inside, "id_range", file, f"it has ids outside 0 to {rules.largest_id:,}")
        if at < 0:
            findings.expect([tokens[0]] == rules.framing.after, "framing", file, "it does not open with the end token")
            tokens, at = tokens[1:], 0
        starts, size = np.array([at]), len(tokens)
        if output.pack and layout.rows is not None and lengths is not None:
            size = output.pack.length
            if not findings.expect((lengths == size).all(), "structure", file, f"not every row has {size} tokens"):
                return
            starts = layout.rows[at // size : at // size + len(lengths)] * size
        elif lengths is not None:
            first = np.searchsorted(layout.offsets, at)
            aligned = np.array_equal(layout.offsets[first : first + len(lengths) + 1], offsets_from(lengths) + at)
            findings.expect(aligned, "structure", file, "its rows are not the recorded documents")
        if len(tokens):
            stretches = Ragged(tokens, np.arange(len(starts) + 1) * size)
            if layout.fragments:
                stretches, starts = _without_padding(findings, file, rules, tokens, starts, size, layout.fragments)
            balance += _check_stretches(
                findings, file, rules, stretches, starts, layout, whole_documents(output, layout)
            )
        at, rows = at + len(tokens), rows + (0 if lengths is None else len(lengths))
    complete = at - start == part.tokens and (not format.marks_rows or rows == part.rows)
    findings.expect(complete, "structure", file, "it does not hold the manifest's number of rows and tokens")
    if name := balance_name(format, output, part):
        findings.balances.append(("token_content", name, "ids", balance))


def _without_padding(
    findings: Findings,
    file: str,
    rules: TokenRules,
    tokens: np.ndarray,
    places: np.ndarray,
    size: int,
    fragments: Fragments,
) -> tuple[Ragged, np.ndarray]:
    """Check and strip the padding of best-fit rows that start at `places` in the padded stream.

    Return the rows' fragments, and where each fragment starts in the stream of documents.
    """
    numbers, counts = fragments.in_rows(places // size, size)
    offsets = offsets_from(fragments.length[numbers])
    filled = (np.arange(size) < np.diff(offsets[offsets_from(counts)])[:, None]).ravel()
    findings.expect((tokens[~filled] == rules.framing.eos).all(), "framing", file, "its padding is not the end token")
    return Ragged(tokens[filled], offsets), fragments.start[numbers]


def _check_stretches(
    findings: Findings, file: str, rules: TokenRules, stretches: Ragged, starts: np.ndarray, layout: Layout, whole: int
) -> int:
    """Check the framing and control ids in runs of tokens, and return their documents' weighted checksum.

    `starts` gives each run's offset in the stream. Only the first `whole` documents count towards the checksum.
    """
    tokens, stops = stretches.values, starts + stretches.lengths
    first = np.searchsorted(layout.offsets, starts, "right") - 1
    counts = np.searchsorted(layout.offsets, stops) - first
    stretch = np.repeat(np.arange(len(starts)), counts)
    documents = np.arange(len(stretch)) - np.repeat(offsets_from(counts)[:-1] - first, counts)
    low, high = starts[stretch], stops[stretch]
    begin, end = layout.offsets[documents], layout.offsets[documents + 1]
    shift = stretches.offsets[stretch] - low  # from the stream to `tokens`

    framed = []
    for ids, anchor in [(rules.framing.before, begin), (rules.framing.after, end - len(rules.framing.after))]:
        for step, id in enumerate(ids):
            framed.append((anchor + step + shift)[(anchor + step >= low) & (anchor + step < high)])
            findings.expect((tokens[framed[-1]] == id).all(), "framing", file, f"a document lacks its id {id}")
    if rules.control_ids:
        stray = np.setdiff1d(positions_of(tokens, rules.control_ids), np.concatenate([low[:0], *framed]))
        holders = documents[np.searchsorted(np.maximum(begin, low) + shift, stray, "right") - 1]
        note_markers(findings, file, rules.framing, tokens[stray], layout.uids[holders])

    body_begin = begin + len(rules.framing.before)
    body = np.clip(np.stack([body_begin, end - len(rules.framing.after)], axis=1), low[:, None], high[:, None])
    skipped = np.repeat(body[:, 0] - body_begin, 2)[:-1]
    sums = token_sums(Ragged(tokens, (body + shift[:, None]).ravel()), skipped)[::2]
    return weighted_sum(sums[documents < whole], layout.uids[documents[documents < whole]])
