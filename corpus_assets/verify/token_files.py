"""Reads one part's bytes and checks them against the stream of documents that it is to hold."""

import gzip
import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corpus_assets.kernels.hashes import token_sums
from corpus_assets.kernels.keys import positions_of
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.outputs import llmc, nanotron
from corpus_assets.outputs.streams import Layout, header_bytes, read_layout, read_tokens, stream_start
from corpus_assets.release.manifest import (
    FramingIds,
    OutputEntry,
    PartEntry,
)
from corpus_assets.release.verification import Findings


@dataclass(frozen=True)
class TokenRules:
    """What holds for the tokens of every output."""

    framing: FramingIds
    largest_id: int
    control_ids: list[int]  # those that may not occur inside a document


def balance_name(output: OutputEntry, part: PartEntry) -> str | None:
    """What a mismatch of content is blamed on: the part, or all of its split where documents run across parts."""
    if output.pack and output.pack.splits[part.split].rows_cut:
        return None
    return f"{output.path} ({part.split})" if output.format == "llmc" or output.pack else part.file


def weighted_sum(checksums: np.ndarray, uids: np.ndarray) -> int:
    return int((checksums * (uids.astype(np.uint32) | np.uint32(1))).sum(dtype=np.uint32))


def whole_documents(output: OutputEntry, layout: Layout) -> int:
    """How many of the stream's documents are written in full: packing drops the final remainder."""
    if layout.rows is None or not output.pack:
        return len(layout.uids)
    return int(np.searchsorted(layout.offsets, len(layout.rows) * output.pack.length, "right")) - 1


def check_part(folder: Path, rules: TokenRules, output: OutputEntry, part: PartEntry) -> Findings:
    findings, file = Findings(), part.file
    with findings.reading("structure", file.removesuffix(".bin") + ".idx" if output.format == "megatron" else file):
        layout = read_layout(folder, output, part)
        with findings.reading("structure", file):
            _check_envelope(findings, folder / file, output, part, layout)
            _check_tokens(findings, folder, rules, output, part, layout)
    return findings


def _check_envelope(findings: Findings, path: Path, output: OutputEntry, part: PartEntry, layout: Layout) -> None:
    file, format, tokens = part.file, output.format, part.tokens
    if format != "parquet":
        expected, size = header_bytes(output) + tokens * np.dtype(output.dtype).itemsize, path.stat().st_size
        findings.expect(size == expected, "structure", file, f"it has {size:,} bytes, not {expected:,}")
    if format == "megatron":
        described = (len(layout.uids), layout.offsets[-1]) == (part.rows, tokens)
        findings.expect(described, "structure", file, "its index does not hold the manifest's documents and tokens")
    if format == "llmc":
        with path.open("rb") as stream:
            sound = stream.read(llmc.HEADER_BYTES) == llmc.header(output.dtype, tokens)
        findings.expect(sound, "structure", file, "its header is wrong")
    if format == "nanotron":
        first = np.searchsorted(layout.offsets, part.offset)
        index = nanotron.index_bytes(layout.offsets[first : first + part.rows + 1] - part.offset)
        findings.expect(Path(f"{path}.index").read_bytes() == index, "structure", f"{file}.index", "its ends are wrong")
        metadata = Path(f"{path}.metadata").read_bytes()
        sound = metadata == nanotron.metadata_bytes(metadata.decode().rpartition("|")[0], output.dtype, tokens)
        findings.expect(sound, "structure", f"{file}.metadata", "its token size or count is wrong")


def check_gzip(folder: Path, file: str, checksum: str | None) -> Findings:
    findings = Findings()
    with findings.reading("structure", f"{file}.gz"), gzip.open(folder / f"{file}.gz") as unpacked:
        same = hashlib.file_digest(unpacked, "sha256").hexdigest() == checksum  # type: ignore[arg-type]
        findings.expect(same, "structure", f"{file}.gz", f"it does not unpack to {file}")
    return findings


def _check_tokens(
    findings: Findings, folder: Path, rules: TokenRules, output: OutputEntry, part: PartEntry, layout: Layout
) -> None:
    file = part.file
    at = start = stream_start(output, part)
    rows = balance = 0
    for tokens, lengths in read_tokens(folder, output, part):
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
            balance += _check_stretches(
                findings, file, rules, tokens, starts, size, layout, whole_documents(output, layout)
            )
        at, rows = at + len(tokens), rows + (0 if lengths is None else len(lengths))
    complete = at - start == part.tokens and (output.format != "parquet" or rows == part.rows)
    findings.expect(complete, "structure", file, "it does not hold the manifest's number of rows and tokens")
    if name := balance_name(output, part):
        findings.balances.append((name, balance))


def _check_stretches(
    findings: Findings,
    file: str,
    rules: TokenRules,
    tokens: np.ndarray,
    starts: np.ndarray,
    size: int,
    layout: Layout,
    whole: int,
) -> int:
    """`tokens` are stretches of `size` tokens from `starts` in the stream. They are cut at documents' edges."""
    first = np.searchsorted(layout.offsets, starts, "right") - 1
    counts = np.searchsorted(layout.offsets, starts + size) - first
    stretch = np.repeat(np.arange(len(starts)), counts)
    documents = np.arange(len(stretch)) - np.repeat(offsets_from(counts)[:-1] - first, counts)
    low, high = starts[stretch], starts[stretch] + size
    begin, end = layout.offsets[documents], layout.offsets[documents + 1]
    shift = stretch * size - low  # from the stream to `tokens`

    framed = []
    for ids, anchor in [(rules.framing.before, begin), (rules.framing.after, end - len(rules.framing.after))]:
        for step, id in enumerate(ids):
            framed.append((anchor + step + shift)[(anchor + step >= low) & (anchor + step < high)])
            findings.expect((tokens[framed[-1]] == id).all(), "framing", file, f"a document lacks its id {id}")
    if rules.control_ids:
        stray = np.setdiff1d(positions_of(tokens, rules.control_ids), np.concatenate([low[:0], *framed]))
        findings.expect(not len(stray), "control_ids", file, "a control id occurs inside a document")

    body_begin = begin + len(rules.framing.before)
    body = np.clip(np.stack([body_begin, end - len(rules.framing.after)], axis=1), low[:, None], high[:, None])
    skipped = np.repeat(body[:, 0] - body_begin, 2)[:-1]
    sums = token_sums(Ragged(tokens, (body + shift[:, None]).ravel()), skipped)[::2]
    return weighted_sum(sums[documents < whole], layout.uids[documents[documents < whole]])
