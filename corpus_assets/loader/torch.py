"""This module wraps `TokenLoader` as a torch dataset. It needs the torch extra."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import IterableDataset, get_worker_info

from corpus_assets.loader.token_loader import TokenLoader

__all__ = ["TokenDataset"]

_IGNORED = -100  # the label that torch's cross entropy and transformers' models give no loss


class TokenDataset(IterableDataset):
    """A dataset of `input_ids` and `labels` tensors. Each pass starts where `loader` stood when the dataset was made.

    `labels[i]` is the token after `input_ids[i]`, or -100 where the release's loss mask leaves it out. The models of
    transformers shift labels themselves: for them, pass `shift_labels=False`, and `labels[i]` is `input_ids[i]`.

    DataLoader workers take turns, and `StatefulDataLoader` saves each worker's position.
    """

    def __init__(self, loader: TokenLoader, *, shift_labels: bool = True) -> None:
        self._labelled = slice(1, None) if shift_labels else slice(-1)
        self._loader = copy.copy(loader)
        self._first = loader.state_dict()
        self._resuming = False
        self._begin(self._first, 0)

    def _begin(self, state: dict[str, Any], turn: int) -> None:
        """Position this DataLoader worker at the start of its share of the samples, `turn` steps after `state`.

        With n workers, a share is every nth step, on all ranks, of the world that began the pass. After a change of
        world size the new ranks take turns within that share, so each worker can resume from its own state alone.
        With a `global_batch_size`, a step is a whole batch, so that none spans two phases.
        """
        world_size, position, start = self._loader._take_order_of(state)
        self._width = state.get("global_batch_size", world_size)
        self._origin = start + position * world_size + turn * self._width  # the number of the share's first sample
        self._taken = state.get("taken", 0)  # samples that all ranks have taken from the share

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        worker = get_worker_info()
        if not self._resuming:
            self._begin(self._first, worker.id if worker else 0)
        self._resuming = False
        return self._samples(_workers())

    def _samples(self, workers: int) -> Iterator[dict[str, torch.Tensor]]:
        loader = self._loader

        def number(rank: int) -> int:
            step, place = divmod(self._taken + rank, self._width)
            return self._origin + step * workers * self._width + place

        while loader._has(number(loader._world_size - 1)):
            sample = loader._order.sample(number(loader._rank))
            labels = sample.copy()
            if loader._masked:
                labels[loader._order.sample(number(loader._rank), mask=True) == 0] = _IGNORED
            self._taken += loader._world_size
            yield {"input_ids": torch.from_numpy(sample[:-1]), "labels": torch.from_numpy(labels[self._labelled])}

    def state_dict(self) -> dict[str, Any]:
        """Return this worker's position, for a checkpoint. With at most one worker, `TokenLoader` can load it too."""
        state = self._loader.state_dict() | {"world_size": self._width, "position": 0}
        if _workers() == 1:
            return state | {"start": self._origin + self._taken}
        return state | {"start": self._origin, "taken": self._taken, "workers": _workers()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next pass resume from a saved state. The number of DataLoader workers must be the same."""
        if state.get("workers", _workers()) != _workers():
            raise ValueError(
                f"this state was saved by one of {state['workers']} workers; resume with the same num_workers"
            )
        self._begin(state, 0)
        self._resuming = True


def _workers() -> int:
    return worker.num_workers if (worker := get_worker_info()) else 1
