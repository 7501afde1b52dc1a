"""Exports the base classes for a step of your own. A recipe names such a step as `module:Class`."""

from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.protocol import Annotator, Filter, Mapper, Rule

__all__ = ["Annotator", "CorpusStep", "Filter", "Mapper", "Rule"]
