"""Every step on empty and on large, awkward documents. A step of quadratic time would not finish here."""

import pyarrow as pa
import pytest

from benchmarks.curation.extremes import SHAPES, STEPS, batch_of
from corpus_assets.steps.registry import parse_step
from corpus_assets_tests.support.steps import ENGLISH


@pytest.mark.slow
@pytest.mark.parametrize("spelled", STEPS, ids=lambda spelled: parse_step(spelled).name)
def test_awkward_documents_leave_their_neighbours_alone(spelled):
    step = parse_step({"html": {"timeout": 0.2}} if spelled == "html" else spelled)
    ordinary = batch_of(ENGLISH, len(ENGLISH))
    awkward = [batch_of(unit, size) for unit in SHAPES.values() for size in (0, len(unit.encode()), 300_000)]
    result = step.apply(pa.concat_batches([*awkward, ordinary]))
    result.validate(full=True)
    assert result[len(awkward) :].to_pylist() == step.apply(ordinary).to_pylist()
