"""Defines the model of a whole recipe, and checks the rules that span several of its sections."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, ByteSize, Field, PrivateAttr, model_validator

from corpus_assets.errors import CorpusError
from corpus_assets.outputs.protocol import TextOutput, TokenOutput
from corpus_assets.outputs.registry import Outputs
from corpus_assets.readers.chat import OWN_TEMPLATE
from corpus_assets.readers.file_list import FileList
from corpus_assets.recipe.clean import Clean
from corpus_assets.recipe.corpus_steps import count_before_tokenizing, unknown_source
from corpus_assets.recipe.mix import MAX_PHASES, Budget, Mix, Phase
from corpus_assets.recipe.sections import Dedup, Exclude, FamilySettings, Split
from corpus_assets.recipe.sources import Repositories, Screen, Source
from corpus_assets.recipe.where.conditions import Condition, Where, parse_where
from corpus_assets.release.layout import PHASES_FOLDER
from corpus_assets.runtime.places import place
from corpus_assets.settings import Count, Location, Section, Text, Whole, named
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.feature_protocol import FeatureStep
from corpus_assets.steps.protocol import Operator
from corpus_assets.steps.registry import CorpusSteps, Steps, encoding_steps_among, operators_among
from corpus_assets.tokenizer.settings import TokenizerSettings

RecipeName = Annotated[
    str, named(r"[A-Za-z][A-Za-z0-9_]{0,63}", "it names Dagster assets, so use up to 64 ASCII letters, digits and _")
]


def _valid_place(location: str) -> str:
    try:
        place(location)
    except CorpusError as error:
        raise ValueError(str(error)) from None
    return location


Place = Annotated[Location, AfterValidator(_valid_place)]
# These keys say where and when to build, not what, so they stay out of a release and its identity.
_OPERATIONAL = {"output", "work", "partitions", "refresh", "memory", "extends"}


class ReportSettings(Section):
    """Says what the release's `report.html` shows."""

    removed_text: bool = False
    """Shows excerpts of some removed duplicates beside their survivors."""


class Pilot(NamedTuple):
    """Holds the share of the inputs that a pilot reads, and the full recipe that it was derived from."""

    share: float
    full: "Recipe"


class Recipe(Section):
    """Says which files to read, how to curate them, and what to write."""

    name: RecipeName
    """Names the corpus, its Dagster group and the job `<name>_build`, in letters, digits and `_`."""
    output: Place | None = None
    """The folder or `s3://` URL that holds `releases/` and the link `latest`; by default `build/<name>`."""
    work: Place | None = None
    """The folder or `s3://` URL for caches and state, which recipes must not share; by default `<output>/work`."""
    extends: Place | None = None
    """A release whose tokenizer and heldouts the build keeps; by default the build continues from `latest`."""
    seed: Whole = 0
    """Seeds the tokenizer's sample, the budget's sample and all shuffling."""
    partitions: Annotated[Count, Field(le=1000)] = 32
    """The number of Dagster partitions, which never changes the release."""
    refresh: Text | None = None
    """A cron schedule, in UTC, on which Dagster rebuilds the corpus if its inputs have changed."""
    memory: Annotated[ByteSize, Field(ge=10**9)] | None = None
    """A target for the build's memory, such as `8GB`, which sizes the workers and their batches."""
    sources: Annotated[tuple[Source, ...], Field(min_length=1, max_length=1000)]
    """The inputs, in the order that decides which of two duplicates stays."""
    screen: tuple[Screen, ...] = ()
    """Benchmarks or older heldouts to look for: a document that contains an item is removed or reported."""
    steps: Steps = ()
    """Steps that filter, edit or annotate every text document, after its source's own steps."""
    clean: Clean = Field(default_factory=Clean)
    """Shorthands for the commonest steps, which run after `steps`."""
    where: Where | None = None
    """A SQL condition that every document must meet, or it is removed as `filtered`."""
    exclude: Exclude = Field(default_factory=Exclude)
    """Groups and documents to take down, even from frozen heldouts."""
    dedup: Dedup = Field(default_factory=Dedup)
    """Which kinds of duplicates to remove."""
    corpus_steps: CorpusSteps = ()
    """Steps that look across the documents that survive dedup, in this order."""
    families: FamilySettings = Field(default_factory=FamilySettings)
    """How related documents are joined into families, which never cross splits."""
    tokenizer: TokenizerSettings | None = None
    """The tokenizer to train or load, which every token output of text needs."""
    budget: Budget | None = None
    """An exact size and mix for the corpus, which are met by sampling."""
    phases: Annotated[tuple[Phase, ...], Field(max_length=MAX_PHASES)] = ()
    """Instead of `budget`, the phases of training in their order, each with its own size, mix and files."""
    split: Split | None = None
    """The sizes of the heldouts, which are the validation and test splits."""
    outputs: Outputs
    """The formats to write, which all share one tokenization."""
    report: ReportSettings = Field(default_factory=ReportSettings)
    """What the release's `report.html` shows."""

    _file: Path = PrivateAttr(default=Path("recipe.yaml"))
    _pilot: Pilot | None = PrivateAttr(default=None)
    _before_tokenizing: int | None = PrivateAttr(default=None)

    @property
    def pilot(self) -> Pilot | None:
        """Return the pilot's share and full recipe if `pilot_of` made this recipe, and otherwise None."""
        return self._pilot

    @property
    def file(self) -> Path:
        return self._file

    def resolve(self, path: str) -> Path:
        """Resolve a path from the recipe against the recipe's folder."""
        return place(path, self._file.parent)

    @property
    def output_folder(self) -> Path:
        if self._pilot:
            return self._pilot.full.work_folder / "pilot"
        return self.resolve(self.output or f"build/{self.name}")

    @property
    def work_folder(self) -> Path:
        return self.resolve(self.work) if self.work and not self._pilot else self.output_folder / "work"

    @property
    def cache_folder(self) -> Path:
        return self.work_folder / "cache"

    @property
    def split_seed(self) -> int:
        return self.seed if self.split is None or self.split.seed is None else self.split.seed

    @property
    def partition_keys(self) -> list[str]:
        return [f"{index:03d}" for index in range(self.partitions)]

    @property
    def trains_tokenizer(self) -> bool:
        return bool(self.tokenizer and self.tokenizer.train)

    @property
    def token_outputs(self) -> list[TokenOutput]:
        return [output for output in self.outputs if isinstance(output, TokenOutput)]

    @property
    def text_outputs(self) -> list[TextOutput]:
        return [output for output in self.outputs if isinstance(output, TextOutput)]

    @property
    def unit(self) -> str:
        """Return the unit of lengths, quotas and the budget: "tokens", or "characters" if there are no tokens."""
        return "tokens" if self.tokenizer or any(source.pretokenized for source in self.sources) else "characters"

    @property
    def repeats(self) -> dict[str, float | str]:
        """Map the name of each source whose `repeat` is not 1 to that value."""
        return {source.name: source.repeat for source in self.sources if source.repeat != 1}

    @property
    def repeat_expressions(self) -> dict[str, str]:
        """Map the name of each source whose `repeat` is SQL to that text."""
        return {name: repeat for name, repeat in self.repeats.items() if isinstance(repeat, str)}

    @property
    def mixes(self) -> dict[str, Mix]:
        """Map each phase's name to it. A budget that does more than sample sources is the one phase `train`."""
        if self.budget and not self.budget.samples_sources([source.name for source in self.sources]):
            return {"train": self.budget}
        return {phase.name: phase for phase in self.phases}

    @property
    def tokenizer_mixes(self) -> list[Mix]:
        """Return the mixes that a trained tokenizer's sample follows."""
        follows = self.tokenizer.follow_mix if self.tokenizer and self.tokenizer.train else False
        if follows and self.budget:
            return [self.budget]
        return [] if follows is False else list(self.mixes.values())

    @property
    def selects(self) -> bool:
        """Tell whether train may hold a document more or less often than once."""
        return bool(self.budget or self.phases or self.repeats)

    @property
    def appends(self) -> bool:
        return any(output.arrangement.append for output in self.outputs)

    @property
    def repositories(self) -> dict[str, Repositories]:
        """Map the name of each source that joins repositories to its `repositories` settings."""
        return {source.name: source.repositories for source in self.sources if source.repositories}

    @property
    def has_remote_files(self) -> bool:
        """Tell whether listing the files may take requests, as it may for any list."""
        given = [settings.files for settings in (*self.sources, *self.screen)]
        return any(isinstance(files, FileList) or any("://" in pattern for pattern in files) for files in given)

    def steps_for(self, source: Source, trash_tokenizer: Path | None = None) -> list[Operator]:
        """List the steps that clean a source: its own, the recipe's, then those of `clean`.

        `fim` is left out, since it acts during encoding. A token source has no steps.
        """
        steps = [] if source.pretokenized else [*source.steps, *self.steps, *self.clean.steps(trash_tokenizer)]
        return [step.located_in(self.file.parent) for step in operators_among(steps)]

    @property
    def located_corpus_steps(self) -> list[CorpusStep]:
        """Return the corpus steps, with their paths starting at the recipe's folder."""
        return [step.located_in(self.file.parent) for step in self.corpus_steps]

    @property
    def corpus_steps_before_tokenizing(self) -> int:
        """Count the corpus steps up to the last one that edits text. The first call imports the user's own."""
        if self._before_tokenizing is None:
            names = [source.name for source in self.sources]
            self._before_tokenizing = count_before_tokenizing(self.located_corpus_steps, names)
        return self._before_tokenizing

    @property
    def uses_chat_template(self) -> bool:
        """Tell whether any source is rendered with the tokenizer's chat template."""
        return any(source.chat and source.chat.template == OWN_TEMPLATE for source in self.sources)

    def has_chat_markers(self, source: Source) -> bool:
        """Tell whether the source's chat template puts control tokens inside its documents."""
        return "chat" in self._markup_of(source)

    def markup(self) -> dict[str, dict[str, Any]]:
        """Map the name of each source that has control tokens inside its documents to the settings that add them.

        The keys are `fim` with `fim_version`, `repositories` and `chat`. The last two list their tokens, and `chat` is
        None for the tokenizer's own template.
        """
        return {source.name: markup for source in self.sources if (markup := self._markup_of(source))}

    def _markup_of(self, source: Source) -> dict[str, Any]:
        markup = {"repositories": list(source.repositories.tokens)} if source.repositories else {}
        if not self.tokenizer or source.pretokenized:
            return markup
        if chat := source.chat:
            used = [token for token in self.tokenizer.special_tokens if token in chat.template or token in chat.join]
            if chat.template == OWN_TEMPLATE or used:
                return {"chat": None if chat.template == OWN_TEMPLATE else used}
            if chat.masks_loss:
                return markup  # `fim` would move its turns
        # The source's own steps come last, so that they override the recipe's.
        for step in encoding_steps_among([*self.steps, *source.steps]):
            markup |= step.markup()
        return markup

    def conditions_for(self, source: Source) -> tuple[Condition, ...]:
        """Return the conditions of the source's `where`, followed by those of the recipe's."""
        return tuple(condition for where in (source.where, self.where) if where for condition in parse_where(where))

    def settings(self) -> dict[str, Any]:
        """Return every setting that shapes the release, as plain data that is itself a valid recipe."""
        return self.model_dump(mode="json", exclude=_OPERATIONAL, exclude_defaults=True)

    @model_validator(mode="after")
    def _source_names(self) -> Self:
        names = [source.name for source in self.sources]
        folded = [name.lower() for name in names]
        if repeated := [name for name in names if folded.count(name.lower()) > 1]:
            raise ValueError(f"sources: the name {repeated[0]!r} is used twice; give each source a different name")
        for step in self.dedup.cuts:
            if message := unknown_source(f"dedup.{step.name}", step, names):
                raise ValueError(message)
        return self

    @model_validator(mode="after")
    def _prefers_among_copies(self) -> Self:
        searches = any(isinstance(step, FeatureStep) and step.searches for step in self.corpus_steps)
        if self.dedup.prefer and not (self.dedup.exact or self.dedup.near or searches):
            raise ValueError("dedup: prefer chooses among duplicates, so it needs exact or near, or semantic_dedup")
        if self.dedup.keep_released and not (self.dedup.exact or self.dedup.near):
            raise ValueError("dedup: keep_released chooses among duplicates, so it needs exact or near")
        return self

    @model_validator(mode="after")
    def _one_plan(self) -> Self:
        if self.budget and self.phases:
            raise ValueError("give budget or phases, not both; each phase takes the keys of a budget")
        sources, names = [source.name for source in self.sources], [phase.name.lower() for phase in self.phases]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"phases: the name {repeated[0]!r} is used twice; give each phase a different name")
        for mix in [self.budget] if self.budget else self.phases:
            mix.require_known_sources(sources)
        size = self.budget and self.budget.tokens
        if size and self.split and self.split.validation + self.split.test >= size:
            raise ValueError(
                f"split: validation and test ask for {self.split.validation + self.split.test:,} {self.unit}, "
                f"which leaves none of budget.tokens ({size:,}) for train; lower them"
            )
        return self

    @model_validator(mode="after")
    def _steps_have_their_inputs(self) -> Self:
        text_sources = [source.name for source in self.sources if not source.pretokenized]
        if self.text_outputs and (token_sources := [source.name for source in self.sources if source.pretokenized]):
            format = self.text_outputs[0].format
            raise ValueError(
                f"outputs: {format} holds text, and source {token_sources[0]!r} is tokens; remove one of the two"
            )
        if text_sources and not self.tokenizer and self.token_outputs:
            raise ValueError(f"tokenizer: source {text_sources[0]!r} is text, so add one, such as {{train: bpe}}")
        if text_sources and not self.tokenizer and self.clean.needs_own_tokenizer:
            raise ValueError("clean.trash: it counts tokens, and the recipe has no tokenizer; give trash a tokenizer")
        if self.trains_tokenizer and len(text_sources) < len(self.sources):
            raise ValueError("tokenizer.train: a new tokenizer cannot match sources that are already tokens; use load")
        needing_text = {
            "steps": self.steps,
            "clean": self.clean != Clean(),
            "screen": self.screen,
            "dedup.near": self.dedup.near,
            "dedup.lines": self.dedup.lines,
            "dedup.substring": self.dedup.substring,
        }
        if not text_sources and (keys := [key for key, used in needing_text.items() if used]):
            raise ValueError(f"{keys[0]}: this step works on text, and every source is tokens; remove it")
        unmarked = [output.format for output in self.token_outputs if not output.marks_rows]
        if self.tokenizer and not self.tokenizer.sep and unmarked:
            raise ValueError(f"tokenizer.sep: a {unmarked[0]} output needs an end token; remove sep: false")
        return self

    @model_validator(mode="after")
    def _markers_have_a_tokenizer(self) -> Self:
        if self.uses_chat_template and not (self.tokenizer and self.tokenizer.load):
            raise ValueError(
                "tokenizer: chat: tokenizer renders with a model's own template; name the model under load"
            )
        if not self.tokenizer and (masked := [source.name for source in self.sources if source.masks_loss]):
            raise ValueError(f"chat.loss of source {masked[0]}: it masks tokens; add a tokenizer, or remove loss")
        owners: list[Recipe | Source] = [self, *self.sources]
        for owner in owners:
            names = [step.name for step in encoding_steps_among(owner.steps)]
            for name in names:
                if names.count(name) > 1:
                    raise ValueError(f"steps: {name} is listed twice; keep one")
                if not self.tokenizer:
                    raise ValueError(
                        f"steps: {name} arranges tokens, and the recipe has no tokenizer; add one, or remove {name}"
                    )
                if isinstance(owner, Source) and self.has_chat_markers(owner):
                    raise ValueError(
                        f"steps: {name} would cut the chat markers of source {owner.name}; remove it there"
                    )
                if isinstance(owner, Source) and owner.masks_loss:
                    raise ValueError(f"steps: {name} would move the turns of source {owner.name}; remove it there")
        return self

    @model_validator(mode="after")
    def _separate_folders(self) -> Self:
        taken = {"tokenizer", "provenance", *([PHASES_FOLDER] if self.phases else [])}
        for index, output in enumerate(self.outputs):
            folders = {output.folder.lower()} if output.folder else {"train", "validation", "test", "validation-small"}
            if any(f"{a}/".startswith(f"{b}/") or f"{b}/".startswith(f"{a}/") for a in folders for b in taken):
                raise ValueError(f"outputs[{index}]: its folder is already in use; set path to another folder")
            taken |= folders
        return self
