from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from corpus_assets_tests.support.generations import Generations


@pytest.mark.slow
def test_no_sequence_of_edits_leaks():
    machine = type("Machine", (Generations,), {"tally": Counter()})
    quick = settings(
        max_examples=2, stateful_step_count=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(machine, settings=quick)
    assert machine.tally["generations"] >= 10 and machine.tally["heldout_relative"] and machine.tally["train"]
