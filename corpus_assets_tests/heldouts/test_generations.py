import random
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from corpus_assets_tests.support.deep import DeeplyVerified
from corpus_assets_tests.support.generations import CLEANINGS, DEDUPS, Generations
from corpus_assets_tests.support.project import Project


def test_three_refreshes_with_every_kind_of_edit_leak_nothing():
    """The state machine on a fixed path, with several edits before each build."""
    rng, machine = random.Random(0), Generations(Project.build)
    machine.tally = Counter()
    try:
        machine.start(rng, scope={}, ids=False)
        machine.nothing_leaks()

        for edit in (machine.add_files, machine.add_relatives, machine.rename_source, machine.move_the_dump):
            edit(rng)
        machine.nothing_leaks()

        for edit in (machine.exclude, machine.rename_files, machine.move_rows, machine.reorder):
            edit(rng)
        machine.nothing_leaks()

        machine.delete(rng)
        machine.reglob("dump/{}/*/*.jsonl")
        machine.clean_again(CLEANINGS[3], DEDUPS[1])
        machine.lose_the_cache()
        machine.nothing_leaks()
    finally:
        machine.teardown()
    assert all(machine.tally[name] for name in ("heldouts", "heldout_relative", "excluded", "train"))


@pytest.mark.slow
def test_no_sequence_of_edits_leaks():
    machine = type("Machine", (Generations,), {"tally": Counter()})
    quick = settings(
        max_examples=2, stateful_step_count=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(machine, settings=quick)
    assert machine.tally["generations"] >= 10 and machine.tally["heldout_relative"] and machine.tally["train"]


@pytest.mark.slow
def test_no_cut_join_or_edit_leaks_or_brings_a_takedown_back():
    machine = type("Machine", (DeeplyVerified,), {"tally": Counter()})
    quick = settings(
        max_examples=2, stateful_step_count=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(machine, settings=quick)
    assert machine.tally["generations"] >= 10 and machine.tally["takedowns"] and machine.tally["excluded"]
