"""Names the files of a release, and reads its manifest and checksums. The loader imports this, so keep it light."""

import json
import os
from pathlib import Path
from typing import Any

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.places import place

Json = dict[str, Any]

FORMAT_VERSION = 2
SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
SMALL = "validation-small"

MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"
VERIFICATION = "verification.json"
REPORT = "report.html"
TOKENIZER = "tokenizer/tokenizer.json"
DOCUMENTS = "provenance/document-splits.parquet"
REMOVED = "provenance/removed.parquet"
CARRIED = "provenance/carried.parquet"
COLUMNS = "provenance/columns.parquet"
CONTAMINATION = "provenance/contamination.parquet"
EXCLUDED = "provenance/excluded.parquet"
EXCLUDED_SIGNATURES = "provenance/excluded-signatures.parquet"
FAMILIES = "provenance/source-families.parquet"
TEXT_CHECKSUMS = "provenance/text-checksums.parquet"
LINKS = "provenance/family-links.parquet"
HELDOUTS = "provenance/heldouts.parquet"
UNCUT_HELDOUTS = "provenance/uncut-heldouts.parquet"
TOKENIZER_SAMPLE = "provenance/tokenizer-sample.parquet"
TRASH_TOKENIZER = "provenance/trash-tokenizer"
CLASSIFIERS = "provenance/classifiers"
PHASES = "provenance/phases.parquet"
STRATA = "provenance/strata.parquet"
PHASES_FOLDER = "phases"
SPLIT_PLAN = "provenance/split-plan.json"
DECISIONS = "provenance/decisions"  # a folder: what corpus steps decided for every later release too
LOADER_MANIFEST = "train/manifest.json"  # inside the folder of an output that the loader reads
MASK_SUFFIX = ".loss"  # of the file beside a .bin that has a byte of loss mask for each token


def release_folder(folder: str | os.PathLike[str]) -> Path:
    """Resolve a path to a release's folder. An output folder resolves to its latest release."""
    path = place(folder)
    return (path / "latest" if (path / "latest").exists() and not (path / MANIFEST).exists() else path).resolve()


def read_manifest(file: Path) -> Json:
    """Read a manifest as plain JSON. Raise `CorpusError` if it is missing, is not a manifest, or is too new."""
    try:
        manifest = json.loads(file.read_bytes())
        newer = manifest["format_version"] > FORMAT_VERSION
    except OSError as error:
        raise CorpusError(f"{file}: {error.strerror}; give a release's folder, such as <output>/latest") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise CorpusError(f"{file}: this is not a release's manifest, or it is damaged; copy it again") from None
    if newer:
        raise CorpusError(f"{file}: format version {manifest['format_version']} needs a newer corpus-assets; upgrade")
    return dict(manifest)


def json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"


def checksum_lines(checksums: dict[str, str]) -> bytes:
    """Serialize checksums by file name in the format of `sha256sum`."""
    return "".join(f"{digest}  {name}\n" for name, digest in sorted(checksums.items())).encode()


def parse_checksums(data: bytes) -> dict[str, str]:
    """Parse the output of `sha256sum` into checksums by file name."""
    return {line[66:]: line[:64] for line in data.decode(errors="replace").splitlines() if line}


def read_checksums(folder: Path) -> dict[str, str]:
    return parse_checksums((folder / CHECKSUMS).read_bytes())
