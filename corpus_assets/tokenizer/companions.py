"""Companions are the files beside tokenizer.json that give `transformers` its class, settings and chat template."""

import json
import re
from collections.abc import Callable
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
_PIN = re.compile(r'\{% set (\w+_token) = ("(?:[^"\\]|\\.)*") %\}\n')

Companions = dict[str, str]  # each file's text, by its path in the tokenizer's folder


def companion_files(folder: Path) -> list[Path]:
    """Return the companion files that exist in a tokenizer's folder."""
    files = [*(folder / name for name in NAMES), *sorted(folder.glob(f"{NAMED_TEMPLATES}/*.jinja"))]
    return [file for file in dict.fromkeys(files) if file.is_file()]


def _path_in_folder(file: Path) -> str:
    return file.name if file.name in NAMES else f"{NAMED_TEMPLATES}/{file.name}"


def read_companions(files: list[Path]) -> Companions:
    return {_path_in_folder(file): file.read_bytes().decode("utf-8-sig") for file in files}


def parsed(companions: Companions, name: str) -> Json:
    """Parse the companion file `name` as JSON. A missing file gives an empty mapping."""
    return dict(json.loads(companions.get(name, "{}")))


def spelling(token: object) -> object:
    """Return a special token's text, whether it is given as a string or as a mapping with flags."""
    return token.get("content") if isinstance(token, dict) else token


def named_tokens(companions: Companions) -> dict[str, str]:
    """Return the tokens that `transformers` knows by a name, such as `eos_token` or a model's own `eot_token`.

    It reads special_tokens_map.json only where the configuration has no `added_tokens_decoder`.
    """
    config = parsed(companions, CONFIG)
    legacy = {} if "added_tokens_decoder" in config else parsed(companions, ROLES)
    named = {key: token for key, token in (config | legacy).items() if key.endswith("_token")}
    named |= {key: config[key] for key in named if key not in ROLE_NAMES and isinstance(config.get(key), str)}
    for group in (config.get("extra_special_tokens"), legacy.get("extra_special_tokens")):
        named |= group if isinstance(group, dict) else {}
    return {name: spelled for name, token in named.items() if isinstance(spelled := spelling(token), str)}


def portable(companions: Companions) -> Companions:
    """Return the companion files without the model's settings, or references to code that a release does not hold."""
    config, model = parsed(companions, CONFIG), parsed(companions, MODEL_CONFIG)
    kept = {name: text for name, text in companions.items() if name != MODEL_CONFIG}
    if "model_type" in model and "auto_map" not in model | config:
        kept[MODEL_CONFIG] = _text({key: model[key] for key in _CHOOSING_THE_CLASS if key in model})
    elif config.pop("auto_map", None) or "tokenizer_class" not in config:
        config |= _GENERIC_CLASS
    return kept | {CONFIG: _text(config)}


def with_roles(companions: Companions, roles: dict[str, str]) -> Companions:
    """Return the companion files to release, with special tokens such as `eos_token` set from `roles`.

    A tokenizer that was trained here starts with no companions, and gets a default configuration.
    """
    config, named = parsed(companions, CONFIG) if companions else dict(_TRAINED), parsed(companions, ROLES)
    for settings in (config, named):
        settings |= {role: token for role, token in roles.items() if spelling(settings.get(role)) != token}
    if "eos_token" in roles:
        config["eos_token"] = roles["eos_token"]  # always a plain string, for trainers that read this file themselves
    return companions | {CONFIG: _text(config), ROLES: _text(named)}


def chat_template(companions: Companions, name: str = "default") -> str | None:
    """Return the chat template `name`, or None. The configuration is consulted only if no template has its own file."""
    files = {"default": companions.get(CHAT_TEMPLATE)} | {
        Path(path).stem: text for path, text in companions.items() if path.startswith(f"{NAMED_TEMPLATES}/")
    }
    templates = files if any(files.values()) else parsed(companions, CONFIG).get("chat_template")
    if isinstance(templates, list):
        templates = {entry.get("name"): entry.get("template") for entry in templates if isinstance(entry, dict)}
    template = (templates if isinstance(templates, dict) else {"default": templates}).get(name)
    return template if isinstance(template, str) else None


def with_pinned_tokens(companions: Companions, tokens: dict[str, str]) -> Companions:
    """Start each chat template that uses one of these variables with a line that sets it.

    A release's `eos_token` is the one that ends documents, and the model may end its turns with another.
    """

    def pinned(template: str) -> str:
        pins, body = split_pins(template)
        pins = {name: token for name, token in tokens.items() if name in body} | pins
        return "".join(f"{{% set {name} = {json.dumps(pins[name])} %}}\n" for name in sorted(pins)) + body

    files = {path: pinned(text) for path, text in companions.items() if path.endswith(".jinja")}
    config = parsed(companions, CONFIG)
    if (templates := _edited_templates(config.get("chat_template"), pinned)) != config.get("chat_template"):
        files[CONFIG] = _text(config | {"chat_template": templates})
    return companions | files


def split_pins(template: str) -> tuple[dict[str, str], str]:
    """Return the variables that `with_pinned_tokens` set in a template, and the template without those lines."""
    pins = {}
    while match := _PIN.match(template):
        try:
            pins[match[1]], template = json.loads(match[2]), template[match.end() :]
        except ValueError:  # a line of the template's own, with an escape that only Jinja knows
            break
    return pins, template


def _edited_templates(templates: object, edit: Callable[[str], str]) -> object:
    """Edit a configuration's one template, its mapping of them, or its list of names and templates."""
    if isinstance(templates, list):
        return [_edited_templates(entry, edit) for entry in templates]
    if isinstance(templates, dict):
        return {key: value if key == "name" else _edited_templates(value, edit) for key, value in templates.items()}
    return edit(templates) if isinstance(templates, str) else templates


def _text(settings: Json) -> str:
    return json_bytes(settings).decode()
