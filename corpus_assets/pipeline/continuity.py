"""Which release a build continues from, and what it must keep of it."""

import os
from dataclasses import dataclass
from pathlib import Path

from corpus_assets.errors import CorpusError
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.recipe.model import Recipe
from corpus_assets.release import layout as release
from corpus_assets.release.folder import ReleaseFolder
from corpus_assets.release.layout import Json
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.runtime.progress import Observer

_INHERITED = (
    release.MANIFEST,
    "tokenizer/",
    release.TOKENIZER_SAMPLE,
    release.TRASH_TOKENIZER,
    release.HELDOUTS,
    release.LINKS,
    release.SPLIT_PLAN,
)
_SOURCE_KEYS = ("text", "token_ids", "chat", "separator", "group", "solution", "derived_from")
_FRESH = "build with --fresh to start over, with new heldouts that earlier models may have seen"


@dataclass(frozen=True)
class Continuation:
    settings: Json  # those that the next build must honour
    previous: ReleaseFolder | None = None
    same_tokenizer: bool = False
    same_split: bool = False  # no document is newly held out

    @property
    def heldouts(self) -> Path | None:
        """The table of the heldouts that are frozen."""
        if self.previous and self.same_split and len(self.previous.manifest.counts.splits) > 1:
            return self.previous.folder / release.HELDOUTS
        return None

    def summary(self) -> str:
        if not self.previous:
            return "Starting from no earlier release"
        kept = ["tokenizer"] * self.same_tokenizer + ["heldouts"] * bool(self.heldouts)
        return f"Continuing from {self.previous.folder}" + (f", with the same {' and '.join(kept)}" if kept else "")


def latest_release(recipe: Recipe) -> ReleaseFolder | None:
    """A copy can lose the link, and starting over then would leak, so the newest release stands in."""
    link = recipe.output_folder / "latest"
    if not os.path.lexists(link):
        finished = recipe.output_folder.glob(f"releases/[0-9]*/{release.CHECKSUMS}")
        newest = max(finished, key=lambda file: (file.parent.name[:4], file.stat().st_mtime_ns), default=None)
        return ReleaseFolder.open(newest.parent) if newest else None
    try:
        return ReleaseFolder.open(link)
    except CorpusError as error:
        raise CorpusError(f"{link} is not a whole release ({error}); restore it, or {_FRESH}") from None


def extended_release(recipe: Recipe) -> ReleaseFolder | None:
    try:
        return ReleaseFolder.open(recipe.resolve(recipe.extends)) if recipe.extends else None
    except CorpusError as error:
        raise CorpusError(f"extends: {error}") from None


def previous_release(recipe: Recipe) -> ReleaseFolder | None:
    """`latest`, unless `extends` names a release that it was not built under."""
    latest, extended = latest_release(recipe), extended_release(recipe)
    if latest and extended and extended.id in [*latest.manifest.lineage, latest.id, latest.manifest.extends]:
        return latest
    return extended or latest


def announce(continuation: Continuation, recipe: Recipe, observer: Observer) -> None:
    """Says what the build continues from, and warns if `extends` sets this output's own heldouts aside."""
    previous = continuation.previous
    if previous and recipe.extends and (latest := latest_release(recipe)) and latest.id != previous.id:
        observer.warn(
            f"extends names release {previous.id}, so the heldouts of this output's release {latest.id} are given up"
        )
    observer.inform(continuation.summary())


def continue_from(previous: ReleaseFolder | None, inputs: Inputs) -> Continuation:
    """Raises if the recipe was edited in a way that the heldouts of `previous` cannot honour."""
    now = _frozen_settings(inputs.recipe.settings(), inputs.ingredients)
    if previous is None:
        return Continuation(now)
    _require_intact(previous)
    before = previous.manifest.frozen_settings
    edited = [key for key in now if key in before and before[key] != now[key]]
    same_tokenizer = bool(inputs.recipe.tokenizer) and not {"tokenizer", "clean", "seed"} & set(edited)
    # A source that has left keeps its settings here, in case it comes back.
    continuation = Continuation(before | now, previous, same_tokenizer, "split" not in edited)
    if continuation.heldouts and edited:
        raise edit_refused(edited[0], previous)
    return Continuation(now, previous, same_tokenizer) if edited else continuation


def edit_refused(key: str, previous: ReleaseFolder) -> CorpusError:
    return CorpusError(
        f"{key}: it has changed since release {previous.id}, whose frozen heldouts cannot honour that; "
        f"undo the edit, or {_FRESH}"
    )


def _frozen_settings(settings: Json, ingredients: Json) -> Json:
    """What decides the heldouts' tokens and kin. A local tokenizer counts by its content, not by its path."""
    clean = settings.get("clean", {})
    trash = clean["trash"] | {"tokenizer": ingredients["trash"]} if "trash" in clean else None
    own_steps = {source["name"]: source["steps"] for source in settings["sources"] if "steps" in source}
    steps = {"steps": [settings.get("steps"), own_steps, ingredients["steps"]]} if "steps" in ingredients else {}
    frozen = {
        "tokenizer": settings.get("tokenizer", {}) | {"load": ingredients["tokenizer"]},
        "clean": clean | {"trash": trash, "code": ingredients["custom"]} | steps,
        **{key: settings.get(key) or None for key in ("seed", "dedup", "families", "split")},
    }
    for source in settings["sources"]:
        frozen |= {f"{key} of source {source['name']}": source.get(key) for key in _SOURCE_KEYS}
    return frozen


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
