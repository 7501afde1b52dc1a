"""An existing tokenizer is loaded here from a path or from the Hugging Face Hub."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tokenizers import AddedToken, Tokenizer, models

from corpus_assets.errors import CorpusError, TransientError
from corpus_assets.runtime.files import remembered_sha256
from corpus_assets.tokenizer.companions import (
    CONFIG,
    MODEL_CONFIG,
    NAMED_TEMPLATES,
    NAMES,
    ROLE_NAMES,
    ROLES,
    companion_files,
    named_tokens,
    parsed,
    portable,
    read_companions,
    with_pinned_tokens,
)
from corpus_assets.tokenizer.vocabulary import Vocabulary

_FILES = ("tokenizer.json", *NAMES)
_USUAL_EOS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "[SEP]")
_NEVER_CHOSEN = -1000.0


def local_files(base: Path, name: str) -> list[Path]:
    """Return a local tokenizer's files, its definition first, or an empty list if `name` is not an existing path."""
    path = base / os.path.expanduser(name)
    if not path.exists():
        return []
    folder, definition = (path, path / _FILES[0]) if path.is_dir() else (path.parent, path)
    if not definition.exists():
        raise CorpusError(f"{name}: this folder has no tokenizer.json; save the tokenizer in its fast form")
    beside = companion_files(folder)
    return [definition, *(file for file in beside if file.name != MODEL_CONFIG or _describes_a_model(file))]


def _describes_a_model(file: Path) -> bool:
    """Tell whether a config.json is a model's. One beside a lone tokenizer.json may belong to any program."""
    return b'"model_type"' in file.read_bytes()


def tokenizer_identity(base: Path, name: str) -> str | list[str]:
    """Return what identifies a tokenizer in fingerprints: its files' hashes if it is local, or else its Hub name."""
    return [_file_identity(file) for file in local_files(base, name)] or name


def _file_identity(file: Path) -> str:
    """Return a file's SHA-256, followed by the template's name if the file is a named chat template."""
    return remembered_sha256(file) + (f" {file.stem}" if file.parent.name == NAMED_TEMPLATES else "")


def _hub_files(name: str, key: str) -> list[Path]:
    """Download a tokenizer's files from the Hub, and return their cached paths, the definition first."""
    if name.endswith(".json") or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(@[\w./-]+)?", name):
        raise CorpusError(f"{key}: there is no file or folder {name}; paths start at the recipe's folder")
    from huggingface_hub import constants, hf_hub_download, utils

    utils.disable_progress_bars()
    repository, _, revision = name.partition("@")
    files = []
    for file in _wanted_files(repository, revision or None):
        try:
            files.append(Path(hf_hub_download(repository, file, revision=revision or None)))
        except Exception as error:  # the Hub's client raises its HTTP library's errors too
            if isinstance(error, OSError) and error.filename:  # a fault of the local cache
                raise
            # The other files may be absent, but going on without one that exists could change the EOS.
            if files and _is_absent(error, repository, file, revision or None):
                continue
            if constants.HF_HUB_OFFLINE and file not in (_FILES[0], CONFIG, ROLES):  # the rest cannot change the EOS
                continue
            status = _status_of(error)
            lasting = constants.HF_HUB_OFFLINE or (status is not None and status < 500 and status not in (408, 429))
            cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else status or type(error).__name__
            raise (CorpusError if lasting else TransientError)(
                f"{key}: {name} is not a local path, and its {file} cannot be fetched from the Hugging Face Hub "
                f"({cause}); check the name, the network and HF_TOKEN"
            ) from None
    return list(dict.fromkeys([*files, *companion_files(files[0].parent)]))


def _wanted_files(repository: str, revision: str | None) -> Iterator[str]:
    """Yield the names of the files to download: the usual ones, then any other chat templates that the Hub lists."""
    from huggingface_hub import constants, model_info

    yield from _FILES
    try:
        listed = model_info(repository, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT).siblings or []
    except Exception:  # the Hub is out of reach; these decide no id, so the cached ones will do
        return
    names = (file.rfilename for file in listed if file.rfilename not in _FILES)
    yield from (name for name in names if re.fullmatch(rf"{NAMED_TEMPLATES}/[^/]+\.jinja", name))


def _status_of(error: BaseException) -> int | None:
    """Return the HTTP status behind a Hub error, or None.

    The client reports most errors as a cache miss, whose cause holds the response.
    """
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    return getattr(response, "status_code", None)


def _is_absent(error: Exception, repository: str, file: str, revision: str | None) -> bool:
    """Tell whether the Hub answered 404 for the file, either now or when it could last be reached."""
    from huggingface_hub import errors, try_to_load_from_cache

    if _status_of(error) == 404 and not isinstance(error, errors.RepositoryNotFoundError):
        return True
    cached = try_to_load_from_cache(repository, file, revision=revision)
    return cached is not None and not isinstance(cached, str)  # neither unknown nor a path


def load_vocabulary(base: Path, name: str, key: str) -> Vocabulary:
    """Load a tokenizer from a path or the Hub. `key` is the recipe key to name in errors.

    Its saved truncation, padding and dropout are turned off, since each would silently change a corpus.
    """
    definition, *configs = local_files(base, name) or _hub_files(name, key)
    try:
        tokenizer = Tokenizer.from_str(definition.read_text("utf-8-sig"))
    except Exception as error:  # tokenizers raises plain Exception
        raise CorpusError(f"{key}: {name} is not a tokenizer.json that tokenizers 0.23 reads ({error})") from None
    try:
        companions = portable(read_companions(configs))
        named = named_tokens(companions)
        parsed(companions, ROLES)  # a release rewrites this file, even where it decides nothing
    except (ValueError, TypeError) as error:
        listed = ", ".join(file.name for file in configs)
        raise CorpusError(f"{key}: one of {listed} in {name} is damaged ({error}); save the tokenizer again") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    if isinstance(tokenizer.model, models.BPE) and tokenizer.model.dropout:
        tokenizer.model.dropout = None
    if isinstance(tokenizer.model, models.Unigram):
        tokenizer = _with_control_pieces_hidden(tokenizer)
    roles = {
        role: named[role] for role in ROLE_NAMES if role in named and tokenizer.token_to_id(named[role]) is not None
    }
    return Vocabulary.of(tokenizer, roles, companions)


def _with_control_pieces_hidden(tokenizer: Tokenizer) -> Tokenizer:
    """Give a Unigram model's control tokens a score so low that it never picks them.

    The model lists `</s>` among its pieces, and would otherwise pick it where a document spells it out.
    """
    data = json.loads(tokenizer.to_str())
    model = data["model"]
    for token in data["added_tokens"]:
        if token["special"] and token["id"] < len(model["vocab"]) and token["id"] != model["unk_id"]:
            model["vocab"][token["id"]][1] = _NEVER_CHOSEN
    return Tokenizer.from_str(json.dumps(data))


def with_framing_tokens(
    vocabulary: Vocabulary, eos: str | None, bos: str | None, others: Sequence[str] = ()
) -> Vocabulary:
    """Return the vocabulary with its EOS chosen, and with the EOS, any BOS and `others` made control tokens."""
    tokenizer = vocabulary.tokenizer
    special = [token.content for token in tokenizer.get_added_tokens_decoder().values() if token.special]
    usual = [token for token in _USUAL_EOS if token in special]
    models_roles = ({"eos_token": usual[0]} if len(usual) == 1 else {}) | vocabulary.roles
    eos = eos or models_roles.get("eos_token")
    listed = f"its special tokens are {', '.join(special[:20]) or 'none'}"
    if eos is None:
        raise CorpusError(f"tokenizer.eos: the tokenizer does not say which token ends a document; {listed}; name one")
    roles = dict(vocabulary.roles)
    for key, token in [("eos", eos), ("bos", bos), *(("special_tokens", other) for other in others)]:
        if token is not None:
            if tokenizer.token_to_id(token) is None:
                raise CorpusError(f"tokenizer.{key}: {token!r} is not in the vocabulary; {listed}")
            if token not in special:
                tokenizer = Tokenizer.from_str(tokenizer.to_str()) if tokenizer is vocabulary.tokenizer else tokenizer
                tokenizer.add_special_tokens([AddedToken(token, normalized=False, special=True)])
            roles |= {f"{key}_token": token} if key in ("eos", "bos") else {}
    replaced = {role: token for role, token in models_roles.items() if roles[role] != token}
    return Vocabulary.of(tokenizer, dict(sorted(roles.items())), with_pinned_tokens(vocabulary.companions, replaced))
