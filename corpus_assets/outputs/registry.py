"""The entries of a recipe's `outputs`, and those of a release's manifest, are resolved to their formats here."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator

from corpus_assets.errors import CorpusError
from corpus_assets.outputs.protocol import Output, TokenOutput
from corpus_assets.outputs.settings import Pack
from corpus_assets.plugins import Registry
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.manifest import Manifest, OutputEntry
from corpus_assets.settings import Count, Section, Text, mistake_at

FORMATS = Registry(Output, "format", f"{__package__}.formats")


class _SharedKeys(Section):
    """Keys that several formats share. A format that lacks one still accepts it, but only at the default given here."""

    shards: Count = 1
    shuffle: bool | None = None
    rows_per_shard: Count = 250_000
    pack: Pack | None = None
    gzip: bool = False
    tokens_per_shard: Count = 100_000_000
    tokenizer_name: Text | None = None
    append: bool = False


def parse_output(spelled: Any) -> Output:
    """Parse one of a recipe's outputs, `{format: name, ...}`, into its format's model, or raise ValueError."""
    if not isinstance(spelled, dict):
        raise ValueError("this must be a mapping, such as {format: parquet}")
    if "format" not in spelled:
        raise mistake_at("format", f"this key is required; the formats are {', '.join(FORMATS.names)}")
    try:
        format = FORMATS[str(spelled["format"])]
    except ValueError as error:
        raise mistake_at("format", str(error)) from None
    foreign = {
        key: spelled[key] for key in _SharedKeys.model_fields if key in spelled and key not in format.model_fields
    }
    if stray := sorted(_SharedKeys.model_validate(foreign).model_dump(exclude_defaults=True)):
        cause = f", since {format.why_not_appendable}" if stray[0] == "append" else ""
        raise ValueError(f"{stray[0]} does not apply to format {spelled['format']}{cause}; remove it")
    return format.model_validate({key: value for key, value in spelled.items() if key not in foreign})


def spell_output(output: Output) -> Any:
    """Serialize an output as `parse_output` takes it, leaving out the settings that are at their defaults."""
    return output.model_dump(mode="json", exclude_defaults=True)


def by_phase(outputs: Iterable[Output], phases: list[str], has_heldouts: bool) -> list[tuple[Output, str | None]]:
    """List what a release writes: each output once for every phase, and once with no phase for all that is left."""
    rest = [None] if has_heldouts or not phases else []
    return [(output.in_phase(phase), phase) for output in outputs for phase in [*phases, *rest]]


def outputs_of(manifest: Manifest) -> list[tuple[Output, OutputEntry]]:
    """Return each output of a release as a pair: its format, with the settings it was built with, and its entry."""
    try:
        formats = [parse_output(spelled) for spelled in manifest.settings["outputs"]]
        written = by_phase(formats, manifest.phase_names, len(manifest.counts.splits) > 1)
        return [(format, entry) for (format, _), entry in zip(written, manifest.outputs, strict=True)]
    except (ValueError, KeyError, TypeError):
        raise CorpusError(
            f"release {manifest.id}: its manifest's outputs are damaged, or have a format or key that is unknown here "
            f"(the formats are {', '.join(FORMATS.names)}); copy it again, or upgrade corpus-assets"
        ) from None


def token_outputs_of(manifest: Manifest) -> list[tuple[TokenOutput, OutputEntry]]:
    """Return the (format, manifest entry) pairs of the release's outputs that hold token ids."""
    return [(format, entry) for format, entry in outputs_of(manifest) if isinstance(format, TokenOutput)]


def whole_outputs(manifest: Manifest) -> list[list[tuple[Output, OutputEntry]]]:
    """Group the pairs of `outputs_of` by output. With phases, an output has one for each, and one for the heldouts."""
    pairs = outputs_of(manifest)
    size = len(pairs) // len(manifest.settings["outputs"])
    return [pairs[first : first + size] for first in range(0, len(pairs), size)]


def entries_of(manifest: Manifest, entry: OutputEntry) -> list[tuple[Output, OutputEntry]]:
    """Return all pairs of the output that `entry` belongs to."""
    return next(pairs for pairs in whole_outputs(manifest) if any(other is entry for _, other in pairs))


def _token_formats() -> dict[str, type[TokenOutput]]:
    return {name: format for name in FORMATS.names if issubclass(format := FORMATS[name], TokenOutput)}


def indexed_output(release: ReleaseFolder) -> list[OutputEntry]:
    """Return the entries of the first output that Megatron-LM and NeMo can read, or raise CorpusError."""
    for format, entry in token_outputs_of(release.manifest):
        if format.indexed_dataset:
            return [entry for _, entry in entries_of(release.manifest, entry)]
    raise _none_of(release, [name for name, format in _token_formats().items() if format.indexed_dataset])


def source_output(release: ReleaseFolder) -> tuple[str, list[OutputEntry]]:
    """Pick the output to read when a release is used as a source, and return its input format and its entries.

    Raise CorpusError if no output can be read that way.
    """
    for format, entry in sorted(token_outputs_of(release.manifest), key=lambda pair: pair[0].source_rank):
        if format.source_format and not (entry.pack and entry.pack.best_fit):
            return format.source_format, [entry for _, entry in entries_of(release.manifest, entry)]
    if any(entry.pack for entry in release.manifest.outputs):
        raise CorpusError(
            f"{release.folder}: its best-fit rows are padded, so they cannot be read as a source; "
            "add an output without best-fit to its recipe"
        )
    raise _none_of(release, [name for name, format in _token_formats().items() if format.source_format])


def _none_of(release: ReleaseFolder, names: list[str]) -> CorpusError:
    return CorpusError(f"{release.folder} has no {' or '.join(names)} output; add one to the recipe's outputs")


SpelledOutput = Annotated[Output, PlainValidator(parse_output), PlainSerializer(spell_output)]
Outputs = Annotated[tuple[SpelledOutput, ...], Field(min_length=1)]
