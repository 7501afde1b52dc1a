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
NAMES = (CONFIG, ROLES, CHAT_TEMPLATE, "added_tokens.json", MODEL_CONFIG)
ROLE_NAMES = ("eos_token", "bos_token", "unk_token", "pad_token", "cls_token", "sep_token", "mask_token")
_GENERIC_CLASS = {"tokenizer_class": "PreTrainedTokenizerFast"}
_TRAINED = _GENERIC_CLASS | {
    "split_special_tokens": True,  # the spelling of a control token is plain text, as in the corpus
    "clean_up_tokenization_spaces": False,
}
_CHOOSING_THE_CLASS = ("model_type", "tokenizer_class", "transformers_version")

Companions = dict[str, str]  # each file's text, by its name


def read_companions(files: list[Path]) -> Companions:
    return {file.name: file.read_bytes().decode("utf-8-sig") for file in files}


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


def chat_template(companions: Companions) -> str | None:
    """The default one, from its own file or else from the configuration."""
    template = companions.get(CHAT_TEMPLATE) or parsed(companions, CONFIG).get("chat_template")
    if isinstance(template, list):
        template = {one.get("name"): one.get("template") for one in template if isinstance(one, dict)}
    template = template.get("default") if isinstance(template, dict) else template
    return template if isinstance(template, str) else None


def _text(settings: Json) -> str:
    return json_bytes(settings).decode()
