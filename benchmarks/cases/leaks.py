"""The long run of the tests' state machines: many generations of edits, each built and searched for leaks."""

from collections import Counter

from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from benchmarks.bench import Bench
from corpus_assets_tests.support.deep import DeeplyVerified
from corpus_assets_tests.support.generations import Generations
from corpus_assets_tests.support.released_generations import ReleasedGenerations

_GENERATIONS = 300


def leaks(_: Bench) -> None:
    for kind in (Generations, DeeplyVerified):
        _run(type("Machine", (kind,), {"tally": Counter()}))


def _run(machine: type[Generations | ReleasedGenerations]) -> None:
    options = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    long = settings(max_examples=5, stateful_step_count=14, phases=[Phase.generate], **options)
    while machine.tally["generations"] < _GENERATIONS:
        run_state_machine_as_test(machine, settings=long)
        print(f"no leak; summed over the generations: {dict(machine.tally)}", flush=True)
