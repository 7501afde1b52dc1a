"""Stores what a step's featurizer makes of each block's texts, such as embeddings."""

from collections.abc import Iterable, Mapping

from corpus_assets.kernels.batches import chunks
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.context import Context
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.feature_protocol import FeatureStep, Featurizer

_ROW_BYTES = 256  # added to each text's size, so that a batch of tiny texts does not make a huge matrix


class Features(Entry[Info]):
    """Holds a row for every text of one block, kept or not, so that no verdict of an earlier stage outdates it."""

    kind = "features"
    matrix = Column()


class BlockFeatures:
    """Names the features of some blocks by the texts' content and the featurizer alone.

    So steps share them, and neither a step's other settings nor a refresh has them computed again.
    """

    def __init__(self, context: Context, step: FeatureStep, texts: Mapping[int, Entry]) -> None:
        self._context, self._step, self._texts = context, step, texts
        store, identity = context.store.within(""), step.featurizer().identity()
        self.entries = {n: store.entry(Features, text.rows_fingerprint, identity) for n, text in texts.items()}

    def complete(self) -> None:
        """Compute the missing ones on the workers."""
        due = {entry: self._texts[number] for number, entry in self.entries.items() if not entry.ready()}
        tasks = [(entry, text, self._step, self._context.sizes.batch_bytes) for entry, text in due.items()]
        self._context.run(f"{self._step.name}: computing features", _write, tasks)


def distinct_featurizers(steps: Iterable[CorpusStep]) -> list[Featurizer]:
    """Return the steps' featurizers, with one for each identity."""
    featurizers = (step.featurizer() for step in steps if isinstance(step, FeatureStep))
    return list({fingerprint(featurizer.identity()): featurizer for featurizer in featurizers}.values())


def _write(entry: Features, text: Entry, step: FeatureStep, batch_bytes: int) -> None:
    featurizer = step.featurizer()
    with entry.create() as draft:
        for _, texts in text.batches(batch_bytes):
            for rows in chunks(texts.lengths + _ROW_BYTES, batch_bytes):
                draft.append(matrix=featurizer.features(texts.slice(rows.start, rows.stop).strings()))
