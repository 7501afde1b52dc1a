"""Finds the files of a step's model, on disk or on the Hugging Face Hub."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from corpus_assets.errors import CorpusError, TransientError
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.steps.support.onnx_weights import external_weights

_HUB_NAME = r"\w[\w.-]*/[\w.-]+(@[\w./-]+)?"
_FILE_SUFFIXES = (".bin", ".ftz", ".npz", ".onnx", ".arpa", ".klm", ".model", ".gz")


class ModelFile(NamedTuple):
    name: str  # within its folder or repository
    path: Path


def model_file(path: Path, name: str, choices: Sequence[str], key: str) -> ModelFile:
    """Find the first of `choices` in the folder `path` or, without one, in the Hub repository `name[@revision]`."""
    if path.is_dir():
        found = next((ModelFile(choice, path / choice) for choice in choices if (path / choice).is_file()), None)
    elif re.fullmatch(_HUB_NAME, name) and not name.endswith(_FILE_SUFFIXES):
        found = _hub_file(name, tuple(choices), key)
    else:
        raise CorpusError(f"{key}: there is no file or folder {name}; paths start at the recipe's folder")
    if found is None:
        raise CorpusError(f"{key}: {name} has no {' or '.join(choices)}; add it, or name another model")
    return found


@lru_cache(maxsize=64)
def _hub_file(name: str, choices: tuple[str, ...], key: str) -> ModelFile | None:
    from huggingface_hub import errors, hf_hub_download, utils

    utils.disable_progress_bars()
    repository, _, revision = name.partition("@")
    failure = None
    for choice in choices:
        try:
            return ModelFile(choice, Path(hf_hub_download(repository, choice, revision=revision or None)))
        except errors.RemoteEntryNotFoundError:
            continue
        except Exception as error:  # the Hub's client raises its HTTP library's errors too
            status = getattr(getattr(error, "response", None), "status_code", None)
            failure = (CorpusError if status in (401, 403, 404) else TransientError)(
                f"{key}: {name} is not a local path, and its {choice} cannot be fetched from the Hugging Face Hub "
                f"({type(error).__name__}); check the name, the network and HF_TOKEN"
            )
            if not isinstance(error, errors.LocalEntryNotFoundError):  # offline, a later choice may be in the cache
                break
    if failure:
        raise failure
    return None


def onnx_files(path: Path, name: str, model: ModelFile, key: str) -> tuple[Path, ...]:
    """Return an ONNX model's file, and those in which it keeps tensors apart. `key` is the step's."""
    locations = _external_weights(model.path, remembered_sha256(model.path), key)
    apart = [posixpath.join(posixpath.dirname(model.name), location) for location in locations]
    return model.path, *(model_file(path, name, [file], f"{key}.model").path for file in apart)


@lru_cache(maxsize=8)
def _external_weights(model: Path, checksum: str, key: str) -> list[str]:
    try:
        return external_weights(model)
    except ValueError as error:
        raise CorpusError(f"{key}: {model} cannot be loaded ({error}); export it again") from None
