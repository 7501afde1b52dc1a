"""Defines the step `entities`, which masks named entities."""

from collections.abc import Iterator
from functools import lru_cache
from importlib import util
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.errors import CorpusError
from corpus_assets.runtime.files import files_under, remembered_sha256
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.settings import Count, Text, Texts
from corpus_assets.steps.protocol import COUNT, REMOVAL, TEXT, Operator, Rule, broken_rules, with_columns
from corpus_assets.steps.support.extras import library_versions
from corpus_assets.steps.support.spans import replaced

_PART_CHARS = 10_000  # spaCy needs about 10 kB of memory for each character that it sees at once
_PARTS_PER_RUN = 8
_UNUSED = ["tagger", "morphologizer", "parser", "senter", "attribute_ruler", "lemmatizer"]


class Entities(Operator):
    """Replaces each named entity by its label, such as PERSON, as found by a spaCy pipeline."""

    model: Text = "en_core_web_sm"
    """A spaCy pipeline, as a folder or an installed package."""
    labels: Texts | None = None
    """The kinds of entities to replace; by default all."""
    max_bytes: Count = 10_000_000
    """A larger document is removed, since the default size already takes five minutes."""

    def _folder_of_model(self) -> Path:
        if (self.resolve(self.model) / "config.cfg").is_file():
            return self.resolve(self.model)
        package = util.find_spec(self.model) if self.model.isidentifier() else None
        homes = (package and package.submodule_search_locations) or []
        if configs := sorted(config for home in homes for config in Path(home).glob("*/config.cfg")):
            return configs[-1].parent
        raise CorpusError(
            f"steps: entities.model: {self.model} is neither a spaCy pipeline's folder nor an installed one; "
            f"run `python -m spacy download {self.model}`, or correct the path"
        )

    @property
    def speed(self) -> float:
        return 30e3

    def ingredients(self) -> Any:
        versions, folder = library_versions(self.name, "entities", "spacy"), self._folder_of_model()
        return versions | {
            "model": fingerprint({name: remembered_sha256(folder / name) for name in files_under(folder)})
        }

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        pipeline = _loaded(self._folder_of_model(), self.ingredients()["model"])
        known = {label for labels in pipeline.pipe_labels.values() for label in labels}
        if not known or (unknown := set(self.labels or ()) - known):
            cause = f"has no label {min(unknown)}; it has {', '.join(sorted(known))}" if known else "finds no entities"
            raise CorpusError(f"steps: entities: {self.model} {cause}")
        wanted = set(self.labels or known)
        too_large = broken_rules({"bytes": pc.binary_length(batch[TEXT])}, [Rule("bytes", at_most=self.max_bytes)])
        texts = pc.if_else(too_large.is_null(), batch[TEXT], "")
        parts = ((part, row) for row, text in enumerate(texts) for part in _parts(text.as_py()))
        edited, counts = [list[str]() for _ in range(len(batch))], [0] * len(batch)
        for document, row in pipeline.pipe(parts, as_tuples=True, batch_size=_PARTS_PER_RUN):
            spans = [
                (entity.start_char, entity.end_char, entity.label_)
                for entity in document.ents
                if entity.label_ in wanted
            ]
            edited[row].append(replaced(document.text, spans)[0])
            counts[row] += len(spans)
        texts = pc.if_else(too_large.is_null(), pa.array(map("".join, edited), pa.large_string()), batch[TEXT])
        return with_columns(batch, {TEXT: texts, REMOVAL: too_large, f"{COUNT}found": counts})


def _parts(text: str) -> Iterator[str]:
    """Split a long text into parts that spaCy can hold, preferably after a line, then a sentence, then a word."""
    start = 0
    while len(text) - start > _PART_CHARS:
        end = start + _PART_CHARS
        cuts = (text.rfind(mark, end - _PART_CHARS // 2, end) + len(mark) for mark in ("\n", ". ", " "))
        end = next((cut for cut in cuts if cut > start + 2), end)
        yield text[start:end]
        start = end
    yield text[start:]


@lru_cache(maxsize=2)
def _loaded(folder: Path, checksum: str) -> Any:
    import spacy

    try:
        return spacy.load(folder, exclude=_UNUSED)
    except (OSError, ValueError, KeyError) as error:
        raise CorpusError(f"steps: entities.model: {folder} cannot be loaded ({error}); fetch it again") from None
