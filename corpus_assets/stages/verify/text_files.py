"""Checks a text output's rows against the provenance.

Both sides sum their checksums by file and the sums are compared, which avoids joining the two.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.kernels.hashes import scramble, token_sums
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.outputs.json_rows import json_lines
from corpus_assets.outputs.protocol import TextOutput
from corpus_assets.outputs.registry import outputs_of
from corpus_assets.outputs.text_rows import OWN_COLUMNS, own_columns, released_schema
from corpus_assets.release import layout as release
from corpus_assets.release.manifest import Manifest, OutputEntry, PartEntry
from corpus_assets.release.tables import read_batches, to_numpy
from corpus_assets.release.verification import Findings
from corpus_assets.stages.verify.shares import KeptDocuments, Share
from corpus_assets.stages.verify.token_files import weighted_sum

_CHECK = "text_content"
_ASPECTS = ("texts", "sources or cluster sizes", "columns")


def check_text_part(
    folder: Path, sources: list[str], unit: str, format: TextOutput, output: OutputEntry, part: PartEntry
) -> Findings:
    """Check the uids and lengths in one file of a text output, and add its rows' checksums to the balances.

    `sources` holds the release's source names in the order of their codes. `unit` is what its lengths count.
    """
    findings, file = Findings(), part.file
    with findings.reading("structure", file):
        layout = format.read_layout(folder, output, format.stream_of(output, part))
        at = first = int(np.searchsorted(layout.offsets, part.offset))
        for rows in format.read_rows(folder / file, released_schema(folder)):
            rows.validate(full=True)
            uids = layout.uids[at : at + len(rows)]
            if not findings.expect(
                rows["uid"].equals(pa.chunked_array([uids])), "uid_union", file, "its uids are not the recorded ones"
            ):
                return findings
            texts = rows["text"].cast(pa.large_string()).combine_chunks()
            if unit == "characters":
                lengths = np.diff(layout.offsets[at : at + len(rows) + 1])
                same = np.array_equal(to_numpy(pc.utf8_length(rows["text"])), lengths)
                findings.expect(same, _CHECK, file, "its texts do not have the recorded lengths")
            codes = to_numpy(pc.index_in(rows["source"], pa.array(sources)).fill_null(-1))
            checksums = [
                token_sums(Ragged.from_strings(texts)),
                _label_checksums(codes, to_numpy(rows["cluster_size"].fill_null(0))),
                _column_checksums(rows.columns[OWN_COLUMNS], len(rows)),
            ]
            _add_balances(findings, file, uids, checksums, 1)
            at += len(rows)
        complete = at - first == part.rows and layout.offsets[at] - part.offset == part.tokens
        findings.expect(complete, "structure", file, "it does not hold the manifest's number of rows")
    return findings


def check_text_provenance(folder: Path, manifest: Manifest, share: Share) -> Findings:
    """Subtract from each text file's balance the checksums that the provenance gives its rows in this share."""
    findings = Findings()
    outputs = [(format, entry) for format, entry in outputs_of(manifest) if isinstance(format, TextOutput)]
    if not outputs:
        return findings
    with findings.reading(_CHECK, release.TEXT_CHECKSUMS):
        kept = KeptDocuments(folder, share, ["source", "cluster_size"])
        checksums = _recorded(findings, folder, share, kept)
        for format, output in outputs:
            for stream in format.streams(output, dict.fromkeys(part.split for part in output.parts)):
                listed, first = format.read_layout(folder, output, stream).uids, 0
                for part in stream.parts:
                    uids, first = listed[first : first + part.rows], first + part.rows
                    rows = kept.find(uids := uids[share.holds(uids)])
                    _add_balances(
                        findings, part.file, uids, [aspect_checksums[rows] for aspect_checksums in checksums], -1
                    )
    return findings


def _recorded(findings: Findings, folder: Path, share: Share, kept: KeptDocuments) -> list[np.ndarray]:
    """Return the checksums that the provenance implies for the `kept` documents, one array for each of `_ASPECTS`."""
    schema = released_schema(folder)

    def batches(name: str) -> Iterator[tuple[np.ndarray, pa.Table]]:
        for batch in read_batches(folder / name):
            if len(batch := batch.filter(share.holds(to_numpy(batch["uid"])))):
                rows = kept.find(uids := to_numpy(batch["uid"]))
                findings.expect((kept.uids[rows] == uids).all(), _CHECK, name, "it lists a document that is not kept")
                yield rows, batch

    texts = np.zeros(len(kept.uids), np.uint32)
    for rows, batch in batches(release.TEXT_CHECKSUMS):
        texts[rows] = to_numpy(batch["checksum"])
    nulls = [pa.nulls(1, kind) for kind in schema.types[OWN_COLUMNS]]
    columns = np.repeat(_column_checksums(nulls, 1), len(kept.uids))
    for rows, batch in batches(release.COLUMNS) if nulls else ():
        columns[rows] = _column_checksums(own_columns(batch.remove_column(0), schema), len(batch))
    return [texts, _label_checksums(kept.columns["source"], kept.columns["cluster_size"]), columns]


def _label_checksums(sources: np.ndarray, cluster_sizes: np.ndarray) -> np.ndarray:
    return scramble(sources.astype(np.int64) << 32 | cluster_sizes, 0).astype(np.uint32)


def _column_checksums(columns: list[pa.Array], count: int) -> np.ndarray:
    """Checksum each row's values, serialized as JSON so that the file type they were read from does not matter."""
    if not columns:
        return np.zeros(count, np.uint32)
    lines = np.frombuffer(json_lines(pa.table(columns, list(map(str, range(len(columns)))))), np.uint8)
    return token_sums(Ragged(lines, np.append(0, np.flatnonzero(lines == ord("\n")) + 1)))


def _add_balances(findings: Findings, file: str, uids: np.ndarray, checksums: list[np.ndarray], sign: int) -> None:
    for aspect, aspect_checksums in zip(_ASPECTS, checksums, strict=True):
        findings.balances.append((_CHECK, file, aspect, sign * weighted_sum(aspect_checksums, uids)))
