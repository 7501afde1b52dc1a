"""Indexes the items of benchmarks and older heldouts, so that decontamination finds the documents that contain one."""

from functools import partial
from typing import NamedTuple

import numpy as np

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.coverage import GramIndex, Passages, index_grams
from corpus_assets.kernels.letters import folding_table, padded
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.files import InputFile
from corpus_assets.recipe.sources import Screen
from corpus_assets.release.manifest import Planted
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.screen_items import read_items
from corpus_assets.stages.clean.screen_passages import LEAST_LETTERS, FoldedPassages, passages_of
from corpus_assets.stages.clean.screen_search import Searcher
from corpus_assets.stages.clean.screen_trial import Specimen, sampled, trial
from corpus_assets.stages.ingest.file_access import with_retries

ScreenFiles = list[tuple[Screen, list[InputFile]]]


class ScreenCount(Info):
    items: int
    usable: int
    self_test: dict[str, Planted]


class ScreensInfo(Info):
    screens: list[ScreenCount]


class ScreenIndex(Entry[ScreensInfo]):
    """Stores the arrays of a `Searcher`. Items are numbered from 0 through all files of all screens."""

    kind = "screens"
    version = 3
    folding = Column()
    file_starts, screen_starts = Column(), Column()  # the number of each one's first item, and then the total
    removes = Column()  # per screen

    def searcher(self) -> Searcher:
        letters, numbers = (
            GramIndex(*(self.mapped(f"{index}_{array}") for array in GramIndex._fields))
            for index in ("letters", "numbers")
        )
        return Searcher(self.folding, letters, numbers)

    def screens_of(self, items: np.ndarray) -> np.ndarray:
        """Return the position of each item's screen in the recipe."""
        return np.searchsorted(self.screen_starts, items, "right") - 1

    def origins(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the position of each item's file among the files of all screens, and the item's row in that file."""
        files = np.searchsorted(self.file_starts, items, "right") - 1
        return files, items - self.file_starts[files]


class _FileItems(NamedTuple):
    items: int
    passages: list[tuple[bool, FoldedPassages]]  # whose rows are the items' numbers
    specimens: list[Specimen]


def build_index(entry: ScreenIndex, screens: ScreenFiles) -> None:
    """Read the screens' items, index their passages, and test the index on variants of the items."""
    table = folding_table()
    file_starts, screen_starts = [0], [0]
    passages: list[tuple[bool, FoldedPassages]] = []
    samples: list[list[Specimen]] = []
    for number, (screen, files) in enumerate(screens):
        specimens: list[Specimen] = []
        for file in files:
            read = with_retries(file, screen, partial(_read_file, file, screen, file_starts[-1], specimens, table))
            file_starts.append(file_starts[-1] + read.items)
            passages += read.passages
            specimens = read.specimens
        if file_starts[-1] == screen_starts[-1]:
            raise _nothing_to_look_for(number, screen, 0)
        screen_starts.append(file_starts[-1])
        samples.append(specimens)

    starts, thresholds = np.array(screen_starts), np.array([screen.threshold for screen, _ in screens])
    letters, numbers = (
        _indexed([part for has_digits, part in passages if has_digits == with_digits], starts, thresholds)
        for with_digits in (False, True)
    )
    searcher, is_usable, counts = Searcher(table, letters, numbers), np.zeros(starts[-1], bool), []
    for index in (letters, numbers):
        is_usable[index.items[index.passages]] = True
    for number, (screen, _) in enumerate(screens):
        usable = is_usable[starts[number] : starts[number + 1]]
        if not usable.any():
            raise _nothing_to_look_for(number, screen, len(usable))
        self_test = trial([specimen for specimen in samples[number] if is_usable[specimen.item]], searcher)
        counts.append(ScreenCount(items=len(usable), usable=int(usable.sum()), self_test=self_test))

    with entry.create() as draft:
        removes = np.array([screen.action == "remove" for screen, _ in screens])
        draft.append(folding=table, file_starts=np.array(file_starts), screen_starts=starts, removes=removes)
        for name, index in (("letters", letters), ("numbers", numbers)):
            draft.append(**{f"{name}_{array}": values for array, values in index._asdict().items()})
        draft.info = ScreensInfo(screens=counts)


def _nothing_to_look_for(number: int, screen: Screen, items: int) -> CorpusError:
    return CorpusError(
        f"screen[{number}]: none of the {items:,} items in {screen.files[0]} has {LEAST_LETTERS} or more letters and "
        f"digits in {', '.join(screen.fields)}, so nothing would be screened; correct files or fields"
    )


def _read_file(file: InputFile, screen: Screen, first: int, specimens: list[Specimen], table: np.ndarray) -> _FileItems:
    """Read a file whose first item has the number `first`, and extend the screen's sample with its items."""
    passages, number = [], first
    for items in read_items(file, screen):
        passages += [(digits, part._replace(rows=part.rows + number)) for digits, part in passages_of(items, table)]
        specimens = sampled(specimens, items, number, table)
        number += len(items.whole)
    return _FileItems(number - first, passages, specimens)


def _indexed(parts: list[FoldedPassages], screen_starts: np.ndarray, thresholds: np.ndarray) -> GramIndex:
    """Index passages that come in any order."""
    letters, *columns = zip(*parts, strict=True)
    items, *traits = map(np.concatenate, columns)
    order = np.argsort(items, kind="stable")
    screens = (np.searchsorted(screen_starts, items[order], "right") - 1).astype(np.int32)
    passages = Passages(items[order], screens, thresholds[screens], *(trait[order] for trait in traits))
    return index_grams(padded(Ragged.joined(letters).take(order)), passages)
