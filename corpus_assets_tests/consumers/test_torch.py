import copy
import itertools
import runpy
import sys
from pathlib import Path

import pytest
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from corpus_assets.loader import TokenLoader
from corpus_assets.loader.torch import TokenDataset
from corpus_assets_tests.support.phased import phased
from corpus_assets_tests.support.text import documents

EXAMPLE = [sys.executable, Path(__file__).parents[2] / "examples/train_tiny.py"]
pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture
def loader(every_output):
    return lambda: TokenLoader(every_output[0].folder, 256, rank=1, world_size=2, seed=5, epochs=2)


@pytest.mark.parametrize(("workers", "start"), [(0, None), (3, "fork"), (2, "spawn")])
def test_workers_together_give_the_loaders_samples(loader, workers, start):
    batches = DataLoader(TokenDataset(loader()), None, num_workers=workers, multiprocessing_context=start)
    found = [(sample["input_ids"].tolist(), sample["labels"].tolist()) for sample in batches]
    assert found == [(sample[:-1].tolist(), sample[1:].tolist()) for sample in loader()]


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("stop", [1, 31])
def test_a_stateful_data_loader_resumes_exactly(loader, workers, stop):
    def batches():
        return StatefulDataLoader(TokenDataset(loader()), 4, num_workers=workers)

    def listed(stream):
        return [batch["input_ids"].tolist() for batch in stream]

    stopped, resumed = batches(), batches()
    before = listed(itertools.islice(stopped, stop))
    resumed.load_state_dict(stopped.state_dict())
    assert before + listed(resumed) == listed(batches())


@pytest.mark.parametrize("workers", [0, 3])
def test_a_stateful_data_loader_resumes_on_other_world_and_batch_sizes(every_output, workers):
    def run(world_size, batch_size, steps, state):
        samples = []
        for rank in range(world_size):
            loader = TokenLoader(every_output[0].folder, 256, rank=rank, world_size=world_size)
            batches = StatefulDataLoader(TokenDataset(loader), batch_size, num_workers=workers)
            batches.load_state_dict(copy.deepcopy(state))
            samples += [row for batch in itertools.islice(batches, steps) for row in batch["input_ids"].tolist()]
        return samples, batches.state_dict()

    samples, state = [], {}
    for world_size, batch_size, steps in [(2, 4, 7), (3, 5, 4), (1, 2, None)]:
        more, state = run(world_size, batch_size, steps, state)
        samples += more
    assert sorted(samples) == sorted(run(2, 4, None, {})[0])


@pytest.mark.parametrize(("split", "last"), [({"validation": 300}, "validation, overall"), (None, "no validation")])
def test_the_example_needs_no_small_validation(project, capsys, split, last):
    project.write("a/a.jsonl", documents(30))
    runpy.run_path(EXAMPLE[1])["main"](project.build(split=split).folder, 1, None)
    assert last in capsys.readouterr().out.splitlines()[-1]


def test_the_example_learns_and_resumes_exactly(project, every_output, capsys):
    def train(steps, checkpoint=None):
        runpy.run_path(EXAMPLE[1])["main"](every_output[0].folder, steps, checkpoint)
        return capsys.readouterr().out.splitlines()

    unbroken = train(80)
    assert float(unbroken[4].split()[-1]) < float(unbroken[0].split()[-1]) - 0.5
    train(40, project.folder / "saved.pt")
    resumed = project.command(every_output[0].folder, "--steps", 80, "--checkpoint", "saved.pt", program=EXAMPLE)
    assert resumed.stdout.splitlines() == unbroken[3:]
    assert [line.split(":")[0] for line in unbroken[5:]] == [
        f"validation, {name}" for name in ("web", "code", "tasks", "overall")
    ]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_give_whole_batches_in_order_across_phases_and_resume_on_another_world_size(project):
    folder = phased(project).build().folder

    def loader(rank=0, size=1):
        return TokenLoader(
            folder, {"main": 512, "anneal": 64, "long": 256}, rank=rank, world_size=size, global_batch_size=4
        )

    def batches(rank, size):
        return StatefulDataLoader(TokenDataset(loader(rank, size)), batch_size=4 // size, num_workers=3)

    wanted, first = [sample[:-1].tolist() for sample in loader()], batches(0, 1)
    taken = [row for batch in itertools.islice(first, 13) for row in batch["input_ids"].tolist()]
    for resumed in (ranks := [batches(rank, 2) for rank in range(2)]):
        resumed.load_state_dict(first.state_dict())
    for step in zip(*ranks, strict=True):
        taken += [row for rows in zip(*(batch["input_ids"].tolist() for batch in step), strict=True) for row in rows]
    assert taken == wanted
