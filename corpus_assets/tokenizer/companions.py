"""The files beside tokenizer.json, from which `transformers` takes a tokenizer's class, settings and chat template."""

import json
from pathlib import Path

from corpus_assets.release.layout import Json, json_bytes

CONFIG, ROLES, CHAT_TEMPLATE, MODEL_CONFIG = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "config.json",
)
NAMED_TEMPLATES = "additional_chat_templates"  # a folder, with NAME.jinja for each
TOOL_USE = "tool_use"  # the template that a chat with tools takes, if there is one
NAMES = (CONFIG, ROLES, CHAT_TEMPLATE, "added_tokens.json", MODEL_CONFIG, f"{NAMED_TEMPLATES}/{TOOL_USE}.jinja")
ROLE_NAMES = ("eos_token", "bos_token", "unk_token", "pad_token", "cls_token", "sep_token", "mask_token")
_GENERIC_CLASS = {"tokenizer_class": "PreTrainedTokenizerFast"}
_TRAINED = _GENERIC_CLASS | {
    "split_special_tokens": True,  # the spelling of a control token is plain text, as in the corpus
    "clean_up_tokenization_spaces": False,
}
_CHOOSING_THE_CLASS = ("model_type", "tokenizer_class", "transformers_version")

Companions = dict[str, str]  # each file's text, by its path in the tokenizer's folder


def companion_files(folder: Path) -> list[Path]:
    """Those that the folder has."""
    files = [*(folder / name for name in NAMES), *sorted(folder.glob(f"{NAMED_TEMPLATES}/*.jinja"))]
    return [file for file in dict.fromkeys(files) if file.is_file()]


def _path_in_folder(file: Path) -> str:
    return file.name if file.name in NAMES else f"{NAMED_TEMPLATES}/{file.name}"


def read_companions(files: list[Path]) -> Companions:
    return {_path_in_folder(file): file.read_bytes().decode("utf-8-sig") for file in files}


def parsed(companions: Companions, name: str) -> Json:
    return dict(json.loads(companions.get(name, "{}")))


def spelling(token: object) -> object:
    """A role is given as a string, or as a mapping with its flags."""
    return token.get("content") if isinstance(token, dict) else token


def portable(companions: Companions) -> Companions:
    """A loaded tokenizer's files without what belongs to its model, or names code that a release does not hold."""
    config, model = parsed(companions, CONFIG), parsed(companions, MODEL_CONFIG)
    kept = {name: text for name, text in companions.items() if name != MODEL_CONFIG}
    if "model_type" in model and "auto_map" not in model | config:
        kept[MODEL_CONFIG] = _text({key: model[key] for key in _CHOOSING_THE_CLASS if key in model})
    elif config.pop("auto_map", None) or "tokenizer_class" not in config:
        config |= _GENERIC_CLASS
    return kept | {CONFIG: _text(config)}


def with_roles(companions: Companions, roles: dict[str, str]) -> Companions:
    """The files to release. A tokenizer that was trained here has none to begin with."""
    config, named = parsed(companions, CONFIG) if companions else dict(_TRAINED), parsed(companions, ROLES)
    for settings in (config, named):
        settings |= {role: token for role, token in roles.items() if spelling(settings.get(role)) != token}
    if "eos_token" in roles:
        config["eos_token"] = roles["eos_token"]  # always a plain string, for trainers that read this file themselves
    return companions | {CONFIG: _text(config), ROLES: _text(named)}


def chat_template(companions: Companions, name: str = "default") -> str | None:
    """From its own file, or from the configuration if no template has a file."""
    files = {"default": companions.get(CHAT_TEMPLATE)} | {
        Path(path).stem: text for path, text in companions.items() if path.startswith(f"{NAMED_TEMPLATES}/")
    }
    templates = files if any(files.values()) else parsed(companions, CONFIG).get("chat_template")
    if isinstance(templates, list):
        templates = {one.get("name"): one.get("template") for one in templates if isinstance(one, dict)}
    template = (templates if isinstance(templates, dict) else {"default": templates}).get(name)
    return template if isinstance(template, str) else None


def _text(settings: Json) -> str:
    return json_bytes(settings).decode()
