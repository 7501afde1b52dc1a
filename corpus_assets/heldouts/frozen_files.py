"""Decides which heldout files of a new release must equal the previous release's, so that verification can check it."""

from pathlib import PurePosixPath

from corpus_assets.errors import CorpusError
from corpus_assets.heldouts.continuity import Continuation
from corpus_assets.outputs.protocol import Output
from corpus_assets.outputs.registry import outputs_of
from corpus_assets.release import layout as release
from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import Manifest, PartEntry, Size


def frozen_checksums(continuation: Continuation, manifest: Manifest, excluded: int) -> dict[str, str]:
    """Return the previous checksums of the heldout files of every output that is set up as before.

    `excluded` is the number of heldouts that a takedown removes.
    """
    previous = continuation.previous
    if not previous or not continuation.heldouts or continuation.encodes_heldouts_anew:
        return {}
    before = [(_setup(previous.manifest, format), format, entry) for format, entry in outputs_of(previous.manifest)]
    now = [(_setup(manifest, format), entry.dtype) for format, entry in outputs_of(manifest)]
    for setup, dtype in now:
        for old_setup, _, entry in before:
            if setup == old_setup and dtype != entry.dtype:
                raise CorpusError(
                    f"outputs: the new ids need {dtype}, but the frozen heldouts of release {previous.id} are "
                    f"{entry.dtype}; set `dtype: {dtype}` to rewrite them"
                )
    renamed = previous.manifest.name != manifest.name
    same = [
        entry for setup, format, entry in before if (setup, entry.dtype) in now and format.repeats_heldouts(renamed)
    ]
    checksums = release.read_checksums(previous.folder)
    parts = [part for entry in same for part in entry.parts if part.split != "train"]
    if excluded:  # the files that held those may differ, and the others must not
        parts = [part for part in parts if _size(previous.manifest, part) == _size(manifest, part)]
    files = [part.file for part in parts]
    if manifest.loss_tokens:
        masks = [str(PurePosixPath(file).with_suffix(release.MASK_SUFFIX)) for file in files]
        files += [file for file in masks if file in checksums]
    return {file: checksums[file] for file in files}


def _size(manifest: Manifest, part: PartEntry) -> Size | None:
    """Return the size of this file's heldout split, or of its source's share if it holds only that."""
    split = manifest.counts.splits.get(part.split)
    return split.sources.get(part.source) if split and part.source else split


def _setup(manifest: Manifest, output: Output) -> tuple[Json, int]:
    """Return what shaped the output's heldout files in that release: its settings, and its format's version."""
    return output.heldout_settings(), manifest.output_version(output.format)
