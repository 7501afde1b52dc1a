"""Defines what an encoding step is: an entry of `steps` that rearranges a document only when it is tokenized.

The other steps, dedup and screening therefore see the text in its own order.
"""

from typing import Any

from corpus_assets.steps.protocol import BaseStep


class EncodingStep(BaseStep):
    """A step that is given no batch. Its settings join the markup that a source's documents are encoded with."""

    def markup(self) -> dict[str, Any]:
        """Return the step's settings and version as a release records them, so that frozen heldouts keep them."""
        return {self.name: self.model_dump(mode="json"), f"{self.name}_version": self.version}
