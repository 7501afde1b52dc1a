"""The classes that a step of your own derives from. A recipe names such a step as `module:Class`."""

from corpus_assets.steps.protocol import Annotator, Filter, Mapper, Rule

__all__ = ["Annotator", "Filter", "Mapper", "Rule"]
