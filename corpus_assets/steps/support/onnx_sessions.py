"""Opens an ONNX text model on the CPU or on a GPU, and runs it on token ids."""

from pathlib import Path
from typing import Literal

import numpy as np

from corpus_assets.errors import CorpusError

Device = Literal["cpu", "cuda"]
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxSession:
    """An ONNX model whose inputs are named as transformers exports them. `key` is the recipe's key, for messages."""

    def __init__(self, file: Path, device: Device, key: str) -> None:
        import onnxruntime

        if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
            raise CorpusError(
                f"{key}: device is cuda, but this ONNX Runtime has no CUDA provider; install onnxruntime-gpu "
                "in place of onnxruntime, or set `device: cpu`"
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1  # there is a worker for each core
        options.log_severity_level = 4
        try:
            providers = [_CUDA, _CPU] if device == "cuda" else [_CPU]
            self._session = onnxruntime.InferenceSession(file, options, providers=providers)
        except Exception as error:  # ONNX Runtime's errors share no other base class
            raise CorpusError(f"{key}: {file} cannot be loaded ({error}); export it again") from None
        # ONNX Runtime moves to the CPU with only a warning, both when it loads a model and when a run fails.
        self._session.disable_fallback()
        if device == "cuda" and _CUDA not in self._session.get_providers():
            raise CorpusError(
                f"{key}: device is cuda, but ONNX Runtime cannot use a GPU on this machine; check the driver, "
                "CUDA and cuDNN, or set `device: cpu`"
            )

    def run(self, ids: np.ndarray) -> np.ndarray:
        """Return the model's first output for a matrix of token ids that has no padding."""
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {
            wanted.name: known[wanted.name].astype(np.int32 if "int32" in wanted.type else np.int64)
            for wanted in self._session.get_inputs()
            if wanted.name in known
        }
        return self._session.run(None, inputs)[0]
