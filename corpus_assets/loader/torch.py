"""`TokenLoader` as a torch dataset. This needs the torch extra."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import IterableDataset, get_worker_info

from corpus_assets.loader.token_loader import TokenLoader

__all__ = ["TokenDataset"]


class TokenDataset(IterableDataset):
    """Gives `input_ids` and `labels`. DataLoader workers take turns, and `StatefulDataLoader` saves each one's place.

    Each pass starts where `loader` stood when the dataset was made.
    """

    def __init__(self, loader: TokenLoader) -> None:
        self._loader = copy.copy(loader)
        self._first = loader.state_dict()
        self._resuming = False
        self._begin(self._first, 0)

    def _begin(self, state: dict[str, Any], turn: int) -> None:
        """A worker's share is every nth step of the world that began the pass, on all of that world's ranks.

        The ranks of a later world take turns in that share, so each worker can resume from its own state alone.
        """
        self._width, position, start = self._loader._take_order_of(state)
        self._origin = start + (position + turn) * self._width  # the number of the share's first sample
        self._taken = state.get("taken", 0)  # from the share, by all ranks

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
            self._taken += loader._world_size
            yield {"input_ids": torch.from_numpy(sample[:-1]), "labels": torch.from_numpy(sample[1:].copy())}

    def state_dict(self) -> dict[str, Any]:
        """With one worker or none, `TokenLoader` can load it too."""
        state = self._loader.state_dict() | {"world_size": self._width, "position": 0}
        if _workers() == 1:
            return state | {"start": self._origin + self._taken}
        return state | {"start": self._origin, "taken": self._taken, "workers": _workers()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state.get("workers", _workers()) != _workers():
            raise ValueError(f"this state was saved by one of {state['workers']} workers; resume with as many")
        self._begin(state, 0)
        self._resuming = True


def _workers() -> int:
    return worker.num_workers if (worker := get_worker_info()) else 1
