"""The models of manifest.json. A field that is at its default is left out of the file."""

from pathlib import Path

from pydantic import ConfigDict, SerializerFunctionWrapHandler, ValidationError, model_serializer

from corpus_assets.errors import CorpusError
from corpus_assets.release.frozen_settings import FrozenSettings
from corpus_assets.release.layout import Json, read_manifest
from corpus_assets.runtime.info import Info

# Starts the stand-in checksum of a file that a pilot read only in part. A fingerprint of its size and times follows.
UNREAD = "unread:"


class Record(Info):
    """The base of the models of a release's JSON files. It skips unknown keys, so a later version may add some."""

    model_config = ConfigDict(extra="ignore")

    def as_json(self) -> Json:
        return self.model_dump(exclude_defaults=True)


class Size(Record):
    """The size of a set of documents. `documents` counts each one once, while `tokens` and `bytes` count every copy."""

    documents: int
    tokens: int
    bytes: int


class SplitCounts(Size):
    sources: dict[str, Size]


class SourceCounts(Record):
    code: int
    name: str
    records: int
    removed: dict[str, int]  # by reason
    documents: int
    tokens: int
    bytes: int
    documents_by_log2_length: list[int]


class Family(Record):
    family: int
    split: str
    tokens: int
    documents: int
    groups: int
    some_groups: list[str]
    joined_by: dict[str, int]  # links, by kind
    sources: list[str] = []  # those of its kept documents


class Counts(Record):
    records: int
    removed: dict[str, int]  # by reason
    documents: int
    tokens: int
    bytes: int
    truncated: int
    splits: dict[str, SplitCounts]  # those that are not empty
    sources: list[SourceCounts]
    near_duplicates_by_similarity: list[int]
    families: int
    largest_families: list[Family]
    further_copies: int = 0  # what `repeat` and `max_repeat` add to train's documents


class Role(Record):
    token: str
    id: int


class SampleSize(Record):
    documents: int
    bytes: int


class TokenizerInfo(Record):
    """The description of a tokenizer in the store and in the manifest."""

    sha256: str
    vocabulary: str  # a fingerprint of the entries alone
    model: str
    vocab_size: int
    largest_id: int
    control_ids: list[int]
    roles: dict[str, Role]
    sample: SampleSize | None = None  # what it was trained on, if it was trained here


class FramingIds(Record):
    """The ids that are put before and after each document, and inside it."""

    before: list[int]
    after: list[int]
    markers: dict[str, list[int]] = {}  # by source, the ids that its chat template, `repositories` or `fim` inserts

    @property
    def eos(self) -> int | None:
        return self.after[0] if self.after else None


class Planted(Record):
    """Counts the variants of one form that a screen's self-test planted, and those that it found."""

    planted: int
    found: int


class ScreenEntry(Record):
    """Says what a screen looked for and found. Older releases have no name, counts of matches or self-test."""

    items: int
    usable: int
    files: list[str]
    checksums: list[str | None]
    name: str | None = None
    action: str = "remove"
    items_hit: int | None = None
    documents: int | None = None
    self_test: dict[str, Planted] = {}


class CorpusStepEntry(Record):
    """Says what one of the recipe's corpus steps did. The documents that it removed are counted under `reason`."""

    name: str
    reason: str
    edited: int  # documents
    bytes_cut: int
    counts: dict[str, int]
    columns: list[str]
    min_similarity: float | None = None  # of a removed document with its twin, if the step names twins
    decision: str | None = None  # the fingerprint that names the file of its lasting decision
    summary: list[dict[str, str | int]] = []


class StratumEntry(Record):
    """Says what a phase could draw from one stratum, what it should draw, and what it drew."""

    name: list[str]  # its value of each `by`, from the outermost inwards
    supply: int  # the tokens that the phase admits, counting each document once
    share: float | None = None  # the share that is wanted, if the recipe implies one
    tokens: int  # counting every copy


class PhaseEntry(Record):
    """Describes the mix of one phase, or of a budget, which is called `train`."""

    name: str
    by: list[str]
    documents: int = 0
    counts_heldouts: bool = False  # as a budget does that only samples sources; any other mix describes train
    strata: list[StratumEntry]

    @property
    def tokens(self) -> int:
        return sum(stratum.tokens for stratum in self.strata)


class PartEntry(Record):
    """One file of an output."""

    file: str
    split: str
    offset: int  # of its first token among those of its split
    tokens: int
    source: str | None = None  # if it holds one source's heldouts
    rows: int = 0  # documents or packed rows; 0 where documents run across files
    generation: int = 0  # under `append`, train files that were written together have the same, and later ones a higher
    trimmed: bool = False  # it has lost documents since then


class BestFit(Record):
    """The statistics of best-fit packing for a split, before `max_rows`. A cut document spans several rows."""

    documents: int
    documents_cut: int
    documents_cut_by_plain_packing: int
    padding_tokens: int


class PackedSplit(Record):
    rows: int
    rows_cut: int  # by max_rows
    remainder_tokens: int
    best_fit: BestFit | None = None


class PackEntry(Record):
    length: int
    order: str
    max_rows: int | None
    splits: dict[str, PackedSplit]
    method: str = "plain"

    @property
    def best_fit(self) -> bool:
        return self.method == "best-fit"


class OutputEntry(Record):
    """One output and its files. Its format may add keys of its own.

    With phases, an output has an entry for the train files of each phase, and then one for any heldouts.
    """

    model_config = ConfigDict(extra="allow")

    format: str
    path: str
    phase: str | None = None
    dtype: str = ""  # of its ids, if it holds ids
    order: str | None = None  # the folder of its uids and offsets, unless they lie beside each file
    pack: PackEntry | None = None
    loss_masks: bool = False
    parts: list[PartEntry]

    @model_serializer(mode="wrap")
    def _parts_last(self, serialize: SerializerFunctionWrapHandler) -> Json:
        """Serialize the output with its long list of parts last, after the format's own keys."""
        return dict(sorted(serialize(self).items(), key=lambda item: item[0] == "parts"))

    @property
    def is_appended(self) -> bool:
        """Tell whether a refresh has added train files or trimmed some, so that they need not be alike."""
        return any(part.generation or part.trimmed for part in self.parts)

    def parts_in(self, split: str) -> list[PartEntry]:
        return [part for part in self.parts if part.split == split]


class InputEntry(Record):
    source: str
    file: str
    key: str  # the name by which the next release knows the file
    size: int
    checksum: str | None
    revision: str | None
    records: int
    index_checksum: str | None = None

    def same_content(self, other: "InputEntry") -> bool:
        return (self.checksum, self.index_checksum) == (other.checksum, other.index_checksum)


class DamagedEntry(Record):
    """A file that was damaged or missing. It gave no record, and is not among the inputs."""

    source: str
    file: str
    cause: str


class Changes(Record):
    """The differences between a release and the previous one, which it continues."""

    files_added: list[str]
    files_changed: list[str]
    files_removed: list[str]
    settings: list[str]  # the recipe's sections that were edited
    previous_train_tokens: int
    same_tokenizer: bool
    same_heldouts: bool
    heldouts_excluded: int = 0
    same_unit: bool = True


class ClassifierReport(Record):
    """What a trained classifier learned from, and how well."""

    examples: dict[str, int]  # `positive` and `negative`, or `scored`
    quality: dict[str, float]  # with each example scored by a model that was fitted to other examples
    explained_by: dict[str, float]  # for `length` and `source`, the share of the score's variance in the sample
    unreadable: list[str] = []  # a warning for each set of files that has such records

    @property
    def summary(self) -> str:
        examples = " and ".join(f"{count:,} {kind}" for kind, count in self.examples.items())
        quality = " and ".join(f"{name} {value:.4g}" for name, value in self.quality.items())
        return f"{examples} examples, with {quality} in cross-validation"


class ClassifierEntry(Record):
    name: str
    file: str
    sha256: str
    trained_by: str  # a fingerprint of its settings and example files; a refresh keeps it while that stays the same
    earlier_steps: dict[str, str]  # and, for each source by name, the fingerprint of the steps before it
    report: ClassifierReport


class PilotEntry(Record):
    share: float
    places: dict[str, int]  # for each source that was not read whole, the number of spans read


class Identity(Record):
    """A release's id, and what it was built from."""

    id: str
    build_key: str  # a fingerprint of the recipe and of all that it reads
    lineage: list[str]  # the ids of the releases before it, oldest first
    extends: str | None


class Manifest(Record):
    """The contents of a release's manifest.json."""

    format_version: int
    built_with: str
    unicode_version: str | None = None  # of the tables that split and normalized its text, if it recorded them
    id: str
    build_key: str
    lineage: list[str]
    extends: str | None
    name: str
    recipe_hash: str
    settings: Json  # `Recipe.settings()`
    ingredients: Json  # fingerprints of the tokenizers, code and models that the recipe names
    frozen_settings: FrozenSettings
    unit: str = "tokens"  # or "characters": what every length and count of tokens is in
    counts: Counts
    warnings: list[str]
    edits: dict[str, int]  # documents, by step
    step_counts: dict[str, int] = {}  # such as `pii.emails`, or the documents for which a rule was skipped
    languages: dict[str, Size] = {}  # by the column `language`, without the copies that a mix adds
    line_bytes_cut: int = 0
    substring_bytes_cut: int
    classifiers: list[ClassifierEntry] = []
    corpus_steps: list[CorpusStepEntry] = []
    max_documents: dict[str, int]
    carried: int
    tokenizer: TokenizerInfo | None
    all_encoded_here: bool
    largest_id: int
    framing: FramingIds
    loss_tokens: dict[str, int] = {}  # by split, the tokens that are trained on, if the release has loss masks
    screens: list[ScreenEntry]
    mix: list[PhaseEntry] = []
    outputs: list[OutputEntry]
    inputs: list[InputEntry]
    damaged_files: list[DamagedEntry] = []
    changes: Changes | None
    contaminated_heldouts: int = 0  # the number of frozen heldouts that a screen matches
    pilot: PilotEntry | None = None
    frozen_files: dict[str, str]  # the checksums that heldout files must keep

    @property
    def phase_names(self) -> list[str]:
        return [phase["name"] for phase in self.settings.get("phases", [])]

    def output_version(self, format: str) -> int:
        return int(self.ingredients.get("output_versions", {}).get(format, 1))

    @classmethod
    def read(cls, file: Path) -> "Manifest":
        """Read and validate a manifest. Raise `CorpusError` if it is missing, too new, or has a wrong key."""
        try:
            return cls.model_validate(read_manifest(file))
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise CorpusError(f"{file}: it is damaged ({key}: {first['msg']}); copy it again") from None


class InputIndex:
    """Maps a `file` of the provenance to the manifest's input: that file, or the archive that it is a member of."""

    def __init__(self, manifest: Manifest) -> None:
        self._entries = {(entry.source, entry.file): entry for entry in manifest.inputs}

    def find(self, source: str, file: str) -> InputEntry | None:
        while file and (source, file) not in self._entries:
            file = file.rpartition("/")[0]
        return self._entries.get((source, file))
