"""Finds the output of the previous release that an output with `append` continues, and what became of its documents."""

from functools import cached_property, partial

import numpy as np

from corpus_assets.heldouts.continuity import intact_files
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import positions_in
from corpus_assets.outputs.protocol import Output
from corpus_assets.outputs.registry import outputs_of
from corpus_assets.pipeline.build import Build
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.manifest import OutputEntry
from corpus_assets.release.tables import read_batches, to_numpy
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.provenance.document_facts import Columns
from corpus_assets.stages.write.appending import EarlierOutput, EarlierPart

_FACTS = ["uid", "length", "checksum", "digest"]  # with these the same, a document has the same tokens


class EarlierOutputs:
    """Compares the outputs of the release `previous` with those of a build that continues from it."""

    def __init__(self, build: Build, previous: ReleaseFolder) -> None:
        self._build, self._previous = build, previous
        self._checksums = release.read_checksums(previous.folder)

    def continued_by(self, output: Output, dtype: str) -> EarlierOutput | str:
        """Return the earlier output whose files this one can keep, or else the reason why it has none."""
        for before, entry in outputs_of(self._previous.manifest):
            if (before.format, before.folder) == (output.format, output.folder):
                if changed := self._changed_key(output, dtype, before, entry):
                    return f"{changed} has changed"
                key = fingerprint(self._checksums, entry.path)
                return EarlierOutput(key, partial(self._parts, before, entry))
        return "the output is new"

    def _changed_key(self, output: Output, dtype: str, before: Output, entry: OutputEntry) -> str | None:
        """Name a setting that would give the same documents other files than they had."""
        build, manifest, framing = self._build, self._previous.manifest, self._build.tokenized.framing.describe()
        tokenizer = build.tokenized.tokenizer
        now, then = (format.model_dump(exclude={"append", "path", "dtype"}) for format in (output, before))
        is_same = {key: now.get(key) == then.get(key) for key in now | then} | {
            "dtype": dtype == entry.dtype,
            "seed": build.recipe.settings().get("seed") == manifest.settings.get("seed"),
            "tokenizer": (build.inputs.ingredients["tokenizer"], tokenizer and tokenizer.info.sha256)
            == (manifest.ingredients["tokenizer"], manifest.tokenizer and manifest.tokenizer.sha256),
            "eos or bos": (framing.before, framing.after) == (manifest.framing.before, manifest.framing.after),
            "whether a source has chat.loss": build.tokenized.masked == bool(manifest.loss_tokens),
            "the release format": manifest.format_version == release.FORMAT_VERSION,
            "the format's version": output.version == manifest.output_version(output.format),
        }
        return next((key for key, same in is_same.items() if not same), None)

    def _parts(self, output: Output, entry: OutputEntry) -> list[EarlierPart]:
        streams = [stream for stream in output.streams(entry, [*release.SPLITS, release.SMALL]) if stream.parts]
        files = intact_files(self._previous, [stream.uid_file for stream in streams], "append")
        listed = np.concatenate([np.load(file) for file in files])
        uids, documents = self._unchanged_documents
        parts = [part for stream in streams for part in stream.parts]
        ends = np.cumsum([part.rows for part in parts])[:-1]
        numbers = np.append(documents, np.int32(-1))[positions_in(uids, listed)]
        return list(map(EarlierPart, parts, np.split(numbers, ends)))

    @cached_property
    def _unchanged_documents(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the uids and the numbers of the kept documents that the previous release has with the same tokens."""
        facts, earlier = self._build.kept_columns.facts, []
        names = [*_FACTS, "loss_checksum"] if facts.data.masked else _FACTS
        tables = [name for name in (release.DOCUMENTS, release.CARRIED) if name in self._checksums]
        for table in intact_files(self._previous, tables, "append"):
            for batch in read_batches(table, names):
                earlier.append(_content_keys({name: to_numpy(batch[name]) for name in names}, names))
        kept, keys = [], []
        for number, rows in facts.stretches():
            kept.append((rows.start + np.flatnonzero(facts.selection.reason[rows] == Reason.KEPT)).astype(np.int32))
            keys.append(_content_keys(facts.kept(number, kept[-1]), names))
        documents = np.concatenate(kept)[positions_in(np.concatenate(earlier), np.concatenate(keys)) >= 0]
        return facts.data.duplicates.uid[documents], documents


def _content_keys(facts: Columns, names: list[str]) -> np.ndarray:
    """Hash these facts of each document into one number."""
    keys = np.zeros(len(facts["uid"]), np.uint64)
    for name in names:
        keys = scramble(facts[name][:, 0] if name == "digest" else facts[name], keys)
    return keys
