"""Decides which release a build continues from, and what it must keep of it."""

from dataclasses import dataclass, replace
from pathlib import Path

from corpus_assets.errors import CorpusError, ResumableError
from corpus_assets.recipe.model import Recipe
from corpus_assets.recipe.sections import Near
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.frozen_settings import FrozenSettings, FrozenSource
from corpus_assets.release.layout import Json
from corpus_assets.release.upgrade import upgraded_settings
from corpus_assets.runtime.files import has_sha256, remembered_sha256
from corpus_assets.runtime.progress import Observer
from corpus_assets.tokenizer.repository_format import RepositoryFormat

_INHERITED = (
    release.MANIFEST,
    "tokenizer/",
    release.TOKENIZER_SAMPLE,
    release.TRASH_TOKENIZER,
    release.CLASSIFIERS,
    release.HELDOUTS,
    release.UNCUT_HELDOUTS,
    release.LINKS,
    release.COLUMNS,
    release.EXCLUDED,
    release.EXCLUDED_SIGNATURES,
    release.SPLIT_PLAN,
    release.DECISIONS,
)
_EDITABLE = ("clean", "dedup", "tokenizer")  # under frozen heldouts; `clean` covers `steps`
_FRESH = "build with --fresh to start over, with new heldouts that earlier models may have seen"


@dataclass(frozen=True)
class Continuation:
    """Says what a build keeps of the release before it."""

    settings: FrozenSettings  # those that the next build must honour
    previous: ReleaseFolder | None = None
    same_tokenizer: bool = False
    same_split: bool = False  # no document is newly held out
    same_trash: bool = False  # the trash filter keeps its tokenizer

    def near(self, recipe: Recipe) -> Near | None:
        """Return the MinHash settings to sign texts with: for dedup, or to find copies of heldouts or takedowns."""
        if recipe.dedup.near or self.settings.near is not None:
            return recipe.dedup.near or Near.model_validate(self.settings.near)
        return Near() if recipe.exclude.groups or recipe.exclude.uids else None

    @property
    def heldouts(self) -> Path | None:
        """Return the path of the frozen heldouts' table, or None if no heldout is frozen."""
        if self.previous and self.same_split and len(self.previous.manifest.counts.splits) > 1:
            return self.previous.folder / release.HELDOUTS
        return None

    @property
    def joined_sources(self) -> dict[str, RepositoryFormat]:
        """Return the sources that had `repositories` when the heldouts were chosen."""
        return {name: RepositoryFormat(*markers) for name, markers in self.settings.repository_markers.items()}

    @property
    def encodes_heldouts_anew(self) -> bool:
        """Tell whether the frozen heldouts get another tokenizer, their first one, or none."""
        if self.same_tokenizer or not (self.previous and self.heldouts and self.previous.manifest.all_encoded_here):
            return False
        return self.settings.tokenizer != self.previous.manifest.frozen_settings.tokenizer

    def summary(self) -> str:
        if not self.previous:
            return "Starting from no earlier release"
        kept = [name for name, same in [("tokenizer", self.same_tokenizer), ("heldouts", self.heldouts)] if same]
        if self.encodes_heldouts_anew:
            how = "the new tokenizer encodes anew" if any(self.settings.tokenizer.values()) else "are now untokenized"
            return f"Continuing from {self.previous.folder}, with the same heldouts, which {how}"
        return f"Continuing from {self.previous.folder}" + (f", with the same {' and '.join(kept)}" if kept else "")


def latest_release(recipe: Recipe) -> ReleaseFolder | None:
    """Open `latest`. A copy can lose that link, and starting over would leak, so the newest release stands in."""
    link = recipe.output_folder / "latest"
    if not (link.is_symlink() or link.exists()):
        finished = recipe.output_folder.glob(f"releases/[0-9]*/{release.CHECKSUMS}")
        newest = max(finished, key=lambda file: (file.parent.name[:4], file.stat().st_mtime_ns), default=None)
        return ReleaseFolder.open(newest.parent) if newest else None
    try:
        return ReleaseFolder.open(link)
    except ResumableError:
        raise
    except CorpusError as error:
        raise CorpusError(f"{link} is not a whole release ({error}); restore it, or {_FRESH}") from None


def extended_release(recipe: Recipe) -> ReleaseFolder | None:
    try:
        return ReleaseFolder.open(recipe.resolve(recipe.extends)) if recipe.extends else None
    except CorpusError as error:
        raise type(error)(f"extends: {error}") from None


def previous_release(recipe: Recipe) -> ReleaseFolder | None:
    """Open the release to continue from: `latest`, unless `extends` names one that it was not built under."""
    if recipe.pilot:
        return None
    latest, extended = latest_release(recipe), extended_release(recipe)
    if latest and extended and extended.id in [*latest.manifest.lineage, latest.id, latest.manifest.extends]:
        return latest
    return extended or latest


def announce(continuation: Continuation, recipe: Recipe, observer: Observer) -> None:
    """Say what the build continues from, and warn if `extends` sets this output's own heldouts aside."""
    previous = continuation.previous
    if previous and recipe.extends and (latest := latest_release(recipe)) and latest.id != previous.id:
        observer.warn(
            f"extends names release {previous.id}, so the heldouts of this output's release {latest.id} are given up"
        )
    if pilot := recipe.pilot:
        observer.inform(f"A pilot on {pilot.share * 100:g}% of every source; latest stays as it is")
    else:
        observer.inform(continuation.summary())


def continue_from(previous: ReleaseFolder | None, recipe: Recipe, ingredients: Json) -> Continuation:
    """Decide what a build keeps of `previous`. Raise if the recipe's edits do not fit its heldouts or tokenizer."""
    now = _frozen_settings(recipe, ingredients)
    if previous is None:
        return Continuation(now)
    if previous.manifest.pilot:
        raise CorpusError(f"{previous.folder}: it is a pilot, and nothing continues from one; name a full release")
    _require_intact(previous)
    before = upgraded_settings(previous.manifest, now)
    edited = before.edited_keys(now)
    same_tokenizer = bool(recipe.tokenizer) and "tokenizer" not in edited
    same_trash = now.clean["trash"] == before.clean["trash"] and same_tokenizer
    merged = now.model_copy(update={"sources": before.sources | now.sources, "near": before.near})
    continuation = Continuation(merged, previous, same_tokenizer, "split" not in edited, same_trash)
    if continuation.heldouts:
        if refused := [key for key in edited if key not in _EDITABLE]:
            raise edit_refused(refused[0], previous)
        # The heldouts' near copies stay out of train even once the recipe no longer removes near duplicates.
        inherited = {"near": (before.dedup or {}).get("near", before.near), "markup": before.markup}
        continuation = replace(continuation, settings=merged.model_copy(update=inherited))
    elif edited:
        same_text = not {"clean", "seed"} & set(edited)
        continuation = Continuation(now, previous, same_tokenizer and same_text, False, same_trash and same_text)
    if continuation.same_tokenizer:
        _refuse_trial(previous, recipe)
    return continuation


def _refuse_trial(previous: ReleaseFolder, recipe: Recipe) -> None:
    """Raise if a larger corpus would inherit a tokenizer that `max_documents` left with little text to train on."""
    manifest, limits = previous.manifest, {source.name: source.max_documents for source in recipe.sources}
    sample = manifest.tokenizer.sample if manifest.tokenizer else None
    if not (sample and recipe.tokenizer) or sample.bytes >= recipe.tokenizer.sample_bytes:
        return
    loosest = None if None in limits.values() else max(filter(None, limits.values()))  # for a source that was renamed
    for source in manifest.counts.sources:
        limit = limits.get(source.name, loosest)
        if source.records == manifest.max_documents.get(source.name) and (limit is None or limit > source.records):
            raise CorpusError(
                f"max_documents of source {source.name}: release {previous.id} was a trial on its first "
                f"{source.records:,} records, and this build would inherit a tokenizer that was trained on only "
                f"{sample.bytes:,} bytes; build with --fresh to train one on the whole corpus"
            )


def edit_refused(key: str, previous: ReleaseFolder) -> CorpusError:
    return CorpusError(
        f"{key}: it has changed since release {previous.id}, whose frozen heldouts were made with the old value; "
        f"undo the edit, or {_FRESH}"
    )


def _frozen_settings(recipe: Recipe, ingredients: Json) -> FrozenSettings:
    """Collect the settings that decide the heldouts' tokens and relatives. A local tokenizer counts by its content."""
    settings = recipe.settings()
    clean = settings.get("clean", {})
    trash = clean["trash"] | {"tokenizer": ingredients["trash"]} if "trash" in clean else None
    clean = clean | {"trash": trash, "code": ingredients["custom"]}
    if "steps" in ingredients:
        source_steps = {source["name"]: source["steps"] for source in settings["sources"] if "steps" in source}
        clean["steps"] = [settings.get("steps"), source_steps, ingredients["steps"]]
    return FrozenSettings(
        tokenizer=settings.get("tokenizer", {}) | {"load": ingredients["tokenizer"]},
        clean=clean,
        **{key: settings.get(key) or None for key in ("seed", "dedup", "families", "split")},
        sources={source["name"]: FrozenSource.model_validate(source) for source in settings["sources"]},
        markup=recipe.markup(),
    )


def _require_intact(previous: ReleaseFolder) -> None:
    name = release.CHECKSUMS
    try:
        for name, checksum in release.read_checksums(previous.folder).items():
            if name.startswith(_INHERITED) and remembered_sha256(previous.folder / name) != checksum:
                raise OSError
    except OSError:
        raise CorpusError(
            f"{previous.folder / name}: it is missing or damaged, and this build continues from it; restore "
            f"it, or {_FRESH}"
        ) from None


def intact_files(previous: ReleaseFolder, names: list[str], key: str) -> list[Path]:
    """Return the files of the previous release that the recipe's `key` needs. Raise if one is missing or damaged."""
    checksums, files = release.read_checksums(previous.folder), [previous.folder / name for name in names]
    for name, file in zip(names, files, strict=True):
        if not has_sha256(file, checksums.get(name)):
            raise CorpusError(
                f"{file}: it is missing or damaged, and {key} needs it; restore it, or build once without {key}"
            )
    return files
