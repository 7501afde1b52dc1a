"""Takes released documents apart: a repository into its files, and text that `fim` rearranged into its own order."""

import re
from typing import NamedTuple

import numpy as np

from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.manifest import Manifest
from corpus_assets.steps.encoding.fim import USUAL_TOKENS


class Parts(NamedTuple):
    """Holds the whole text of each of some documents, followed by the files of those that are repositories."""

    texts: Ragged
    documents: np.ndarray  # the document that each text belongs to
    paths: list[str]  # of the files


class PartFinder:
    """Knows the markers of one release."""

    def __init__(self, manifest: Manifest, is_decoded: bool) -> None:
        # Frozen heldouts keep the markers that they were released with, and train has those of the recipe.
        markups = [
            *manifest.frozen_settings.markup.values(),
            *Recipe.model_validate(manifest.settings).markup().values(),
        ]
        markers = {tuple(markup["repositories"]) for markup in markups if "repositories" in markup}
        self._repositories = [(name.encode(), file.encode()) for name, file in sorted(markers)]
        triples: set[tuple[str, ...]] = set()
        for fim in (markup["fim"] for markup in markups if "fim" in markup and is_decoded):
            triples.update([tuple(fim["tokens"])] if fim["tokens"] else USUAL_TOKENS)
        self._infills = [(tokens[0].encode(), _infill_pattern(*tokens)) for tokens in sorted(triples)]

    def of(self, documents: Ragged) -> Parts:
        """Return the documents in their own order, and then the files of any repositories among them."""
        if not (self._repositories or self._infills):
            return Parts(documents, np.arange(len(documents)), [])
        texts, files, owners, paths = [], [], [], []
        for number in range(len(documents)):
            text = documents[number].tobytes()
            marker = next((file for name, file in self._repositories if text.lstrip().startswith(name)), None)
            sections = [self._in_order(section) for section in (text.split(marker) if marker else [text])]
            texts.append((marker or b"").join(sections))
            for section in sections[1:]:
                path, _, content = section.partition(b"\n")
                files.append(content)
                owners.append(number)
                paths.append(path.decode(errors="replace").strip())
        texts += files
        joined = Ragged(np.frombuffer(b"".join(texts), np.uint8), offsets_from(list(map(len, texts))))
        return Parts(joined, np.array([*range(len(documents)), *owners], np.int64), paths)

    def _in_order(self, text: bytes) -> bytes:
        for prefix, pattern in self._infills:
            if prefix in text:
                return pattern.sub(rb"\1\3\2", text, count=1)
        return text


def _infill_pattern(prefix: str, middle: str, suffix: str) -> re.Pattern[bytes]:
    """Match a rearranged text in either order. The groups hold its start, its end, and what lies between them."""
    return re.compile(f"{re.escape(prefix)}(.*?){re.escape(suffix)}(.*?){re.escape(middle)}(.*)".encode(), re.DOTALL)
