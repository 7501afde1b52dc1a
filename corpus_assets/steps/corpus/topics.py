"""The corpus step `topics`."""

import warnings
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from corpus_assets.settings import Count
from corpus_assets.steps.feature_protocol import FEATURES, features_in
from corpus_assets.steps.protocol import COUNT, ROW, TEXT, ColumnName
from corpus_assets.steps.support.embeddings.embedder import vectors_in
from corpus_assets.steps.support.embeddings.quantizing import exact_products, quantized
from corpus_assets.steps.support.embeddings.step import EmbeddingStep
from corpus_assets.steps.support.embeddings.topic_names import distinct_names, frequent_words, telling_words

UNKNOWN = "unknown"  # the topic of a document that the model cannot read
_LEAST_SAMPLE, _SAMPLE_PER_CLUSTER = 10_000, 50
_ASSIGNED_ROWS = 4096


class Topics(EmbeddingStep):
    """Adds `topic`: the name of the cluster of embeddings that a document is nearest to. A refresh keeps the topics."""

    unread_count = UNKNOWN

    clusters: Annotated[Count, Field(le=512)] = 64
    """The number of topics; a corpus with few distinct documents gets fewer."""
    column: ColumnName = "topic"
    """The column that gets the topic's name."""

    def lasting_identity(self) -> Any:
        return [self.version, self.clusters, self.column, self.sources, self.featurizer().identity()]

    def sample_size(self) -> int:
        return max(_LEAST_SAMPLE, _SAMPLE_PER_CLUSTER * self.clusters)

    def gather(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        words = frequent_words(batch[TEXT], self.featurizer().words())
        sample = pa.record_batch({FEATURES: batch[FEATURES], "words": words})
        return sample.filter(vectors_in(features_in(batch)).any(axis=1))

    def decide(self, gathered: pa.Table) -> pa.Table:
        if not len(gathered):
            return pa.table({"topic": pa.array([], pa.string())})
        vectors = vectors_in(features_in(gathered))
        centroids = _fit_centroids(vectors, min(self.clusters, len(vectors)))
        sizes = np.bincount(_nearest(vectors, centroids))
        centroids = centroids[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
        words, vocabulary = gathered["words"].combine_chunks(), self.featurizer().words()
        listed = telling_words(words, _nearest(vectors, centroids), len(centroids), vocabulary)
        return pa.table(
            {
                "topic": distinct_names(listed, UNKNOWN),
                "words": [" ".join(telling) for telling in listed],
                "centroid": pa.FixedSizeListArray.from_arrays(centroids.ravel(), centroids.shape[1]),
            }
        )

    def apply(self, batch: pa.RecordBatch, decision: pa.Table) -> pa.RecordBatch:
        vectors, names = vectors_in(features_in(batch)), [*decision["topic"].to_pylist(), UNKNOWN]
        topics = np.full(len(batch), len(decision))
        if len(decision):
            centroids = decision["centroid"].combine_chunks().flatten().to_numpy().reshape(len(decision), -1)
            topics = np.where(vectors.any(axis=1), _nearest(vectors, centroids), topics)
        counts = {COUNT + names[topic]: topics == topic for topic in np.unique(topics)}
        return pa.record_batch({ROW: batch[ROW], self.column: pa.array(names).take(topics)} | counts)

    def summarize(self, decision: pa.Table, counts: Mapping[str, int]) -> list[dict[str, str | int]]:
        topics = decision.select(["topic", "words"]).to_pylist()
        topics += [{"topic": UNKNOWN, "words": ""}] if counts.get(UNKNOWN) else []
        return [
            {self.column: row["topic"], "documents": counts.get(row["topic"], 0), "telling words": row["words"]}
            for row in topics
        ]


def _fit_centroids(vectors: np.ndarray, count: int) -> np.ndarray:
    """Cluster the vectors' directions by k-means, and return the centroids as int8."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    directions = vectors.astype(np.float64)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    with threadpool_limits(1), warnings.catch_warnings():  # threads would add up their parts in any order
        warnings.simplefilter("ignore", ConvergenceWarning)  # of fewer distinct vectors than clusters
        fitted = KMeans(count, n_init=3, max_iter=50, random_state=0, copy_x=False).fit(directions)
    return quantized(fitted.cluster_centers_)[0]


def _nearest(vectors: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Return, for each vector, the centroid with which it has the highest cosine."""
    lengths = np.sqrt(np.square(centroids, dtype=np.int64).sum(axis=1)).clip(1)
    batches = np.split(vectors, range(_ASSIGNED_ROWS, len(vectors), _ASSIGNED_ROWS))
    return np.concatenate([(exact_products(batch, centroids) / lengths).argmax(axis=1) for batch in batches])
