"""The long run of the tests' state machine: many generations of edits, each built and searched for leaks."""

from collections import Counter

from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from benchmarks.bench import Bench
from corpus_assets_tests.support.generations import Generations

_GENERATIONS = 200


def leaks(_: Bench) -> None:
    machine = type("Machine", (Generations,), {"tally": Counter()})
    options = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    long = settings(max_examples=5, stateful_step_count=14, phases=[Phase.generate], **options)
    while machine.tally["generations"] < _GENERATIONS:
        run_state_machine_as_test(machine, settings=long)
        print(f"no leak; summed over the generations: {dict(machine.tally)}", flush=True)
