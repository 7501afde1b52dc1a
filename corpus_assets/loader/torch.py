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
        self._start = loader.position
        self._resuming = False

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        worker = get_worker_info()
        if not self._resuming:
            self._loader.position = self._start + (worker.id if worker else 0)
        self._resuming = False
        return self._samples(worker.num_workers if worker else 1)

    def _samples(self, workers: int) -> Iterator[dict[str, torch.Tensor]]:
        for sample in self._loader:
            self._loader.position += workers - 1
            yield {"input_ids": torch.from_numpy(sample[:-1]), "labels": torch.from_numpy(sample[1:].copy())}

    def state_dict(self) -> dict[str, Any]:
        return self._loader.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._loader.load_state_dict(state)
        self._resuming = True
