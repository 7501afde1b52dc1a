"""A run is one model, trained on one release with one seed. Its weights and scores are cached by fingerprint."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from corpus_assets.commands.ablate import training
from corpus_assets.commands.ablate.candidates import Candidate
from corpus_assets.commands.ablate.eval_sets import EvalSet
from corpus_assets.commands.ablate.models import StartingModel
from corpus_assets.commands.ablate.result import TrainingRecord
from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.commands.ablate.windows import draw_text, draw_tokens, scored_windows
from corpus_assets.loader import Score
from corpus_assets.runtime.files import UNFINISHED, read_sealed, write_sealed
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.lock import locked
from corpus_assets.runtime.progress import Observer
from corpus_assets.tokenizer.vocabulary import Vocabulary

_VERSION = 1  # raise this when sampling, training or scoring changes
_CURVE_POINTS = 50
_WEIGHTS, _CHECKPOINT, _RECORD = "weights.pt", "checkpoint.pt", "training"


@dataclass
class Run:
    candidate: Candidate
    seed: int
    start: StartingModel
    settings: Settings
    own_tokens: bool  # whether it reads the release's token files as they are, and not its text

    @cached_property
    def folder(self) -> Path:
        settings = self.settings
        schedule = [settings.steps, settings.batch_size, settings.context_length, settings.peak_learning_rate]
        data = [self.candidate.train_identity, self.own_tokens, self.seed]
        return settings.cache_folder / "runs" / fingerprint(_VERSION, self.start.identity, data, schedule)

    def record(self) -> TrainingRecord | None:
        """Return what training recorded, or None if it has not finished."""
        record = read_sealed(self.folder / _RECORD)
        return TrainingRecord(**record) if record else None

    def score(self, eval_set: EvalSet) -> Score | None:
        """Return the model's score on this set, or None if it has not been scored."""
        score = read_sealed(self._score_file(eval_set))
        return Score(*score) if score else None

    def complete(self, eval_sets: list[EvalSet], observer: Observer, on_step: Callable[[int], None]) -> bool:
        """Train the model unless it is cached, and score it on the sets that lack a score. Tell if there was work."""
        if self.record() and all(map(self.score, eval_sets)):
            return False
        with locked([self.folder], lambda folder: observer.inform(f"Waiting for the other ablation in {folder}")):
            model = self.start.create(self.seed)
            if self.record() and (saved := training.load(self.folder / _WEIGHTS)):
                model.load_state_dict(saved["model"])
                vocabulary = Vocabulary(saved["tokenizer"], saved["roles"])
            else:
                vocabulary = self._train(model, on_step)
            for eval_set in eval_sets:
                if not self.score(eval_set):
                    windows = scored_windows(eval_set.passages, vocabulary, self.settings.context_length)
                    nll = training.summed_nll(model, windows, self.settings.batch_size)
                    write_sealed(self._score_file(eval_set), [nll, int(windows.counted[:, 1:].sum()), eval_set.bytes])
        return True

    def _score_file(self, eval_set: EvalSet) -> Path:
        return self.folder / f"score-{eval_set.identity}"

    def _train(self, model: Any, on_step: Callable[[int], None]) -> Vocabulary:
        for leftover in self.folder.glob(f"{UNFINISHED}*"):  # of a killed run
            leftover.unlink()
        if self.own_tokens and self.start.vocabulary:
            draw = draw_tokens(self.candidate, self.start.vocabulary, self.settings, self.seed)
        else:
            draw = draw_text(self.candidate, self.start.vocabulary, self.settings, self.seed)
        losses = training.train(model, draw.windows, self.settings, self.seed, self.folder / _CHECKPOINT, on_step)
        tokenizer = {"tokenizer": draw.vocabulary.definition, "roles": draw.vocabulary.roles}
        training.save({"model": model.state_dict(), **tokenizer}, self.folder / _WEIGHTS)
        curve = [float(part.mean()) for part in np.array_split(np.array(losses), min(len(losses), _CURVE_POINTS))]
        write_sealed(self.folder / _RECORD, TrainingRecord(curve, draw.epochs)._asdict())
        (self.folder / _CHECKPOINT).unlink(missing_ok=True)
        return draw.vocabulary
