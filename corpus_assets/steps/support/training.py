"""Defines the settings of `classify.train`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from corpus_assets.settings import Count, Locations, Section, Text
from corpus_assets.steps.protocol import ColumnName
from corpus_assets.steps.registry import Steps, operators_among

LEAST_EXAMPLES = 10  # of each class


class Training(Section):
    """Says what a classifier learns from: `positive` examples, or the `score` of examples in `files` or of a sample."""

    positive: Locations | None = None
    """Files of wanted documents, which it learns to tell from a sample of the source."""
    negative: Locations | None = None
    """Files of unwanted documents, which take the place of that sample."""
    files: Locations | None = None
    """Files of documents that each have a `score`; without them, `steps` score a sample of the source."""
    score: ColumnName | None = None
    """The number to predict: a field of `files`, or a column that `steps` add."""
    steps: Steps = ()
    """Steps for the examples alone, such as `html` for files of pages, or a costly `classify` for the sample."""
    sample: Annotated[Count, Field(ge=2 * LEAST_EXAMPLES, le=100_000)] = 10_000
    """The most documents that are drawn from the source, and from each set of files."""
    text: Text = "text"
    """The field of the files that holds the document."""
    format: Text | None = None
    """The files' format, as in a source."""
    separator: Text | None = None
    """What divides a text file into documents, as in a source."""
    encoding: Text = "utf-8"
    """The encoding of JSON, CSV and text files."""

    @property
    def example_files(self) -> dict[str, tuple[str, ...]]:
        """Map each of the keys `positive`, `negative` and `files` that is set to its value."""
        return {key: value for key in ("positive", "negative", "files") if (value := getattr(self, key))}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        by_class = self.positive and not (self.files or self.score)
        by_score = self.score and (self.files or self.steps) and not (self.positive or self.negative)
        if not (by_class or by_score):
            raise ValueError("give positive, or files and score, or steps and the score that they add")
        if len(operators_among(self.steps)) < len(self.steps) or any(getattr(s, "train", None) for s in self.steps):
            raise ValueError("steps: these cannot include `fim` or another `train`; put those in the source's steps")
        return self
