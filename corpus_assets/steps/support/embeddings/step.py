"""Defines the base class of the corpus steps that work on embeddings, with the keys that choose their model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from corpus_assets.settings import Count, Location
from corpus_assets.steps.feature_protocol import FeatureStep
from corpus_assets.steps.support.onnx_sessions import Device

if TYPE_CHECKING:
    from corpus_assets.steps.support.embeddings.embedder import Embedder

_MOST_UNREAD = 0.1


class EmbeddingStep(FeatureStep):
    """A corpus step whose features are the documents' embeddings."""

    unread_count: ClassVar[str] = "not_understood"  # names the count of documents that the model cannot read

    model: Location | None = None
    """A folder, or a Hub id with an optional `@revision`, of a model2vec model or an ONNX sentence model; by default
    the token table of `sentence-transformers/all-MiniLM-L6-v2`, which reads English and code.
    """
    static: bool = False
    """Uses only the token table in the model's `model.safetensors`, even if it has an ONNX file."""
    max_tokens: Count = 256
    """An ONNX model sees this many tokens at a time."""
    windows: Count = 4
    """An ONNX model sees up to this many such windows, spread evenly over the document."""
    pooling: Literal["mean", "first"] = "mean"
    """Whether the vector of a window is the mean of an ONNX model's outputs, or that of the first token."""
    device: Device = "cpu"
    """Where an ONNX model runs; `cuda` needs `onnxruntime-gpu`."""

    def featurizer(self) -> "Embedder":
        # Every recipe imports this class, and most need no embeddings.
        from corpus_assets.steps.support.embeddings.embedder import embedder_of

        return embedder_of(self)

    def ingredients(self) -> Any:
        return self.featurizer().identity()

    def warnings(self, counts: Mapping[str, int], documents: int) -> list[str]:
        if (unread := counts.get(self.unread_count, 0)) <= _MOST_UNREAD * documents:
            return []
        return [
            f"its model cannot read {unread:,} of {documents:,} documents, and passes over them; for other languages "
            "than English, set `model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2` and `static: true`"
        ]
