"""Chats with tool calls and several turns, a model that can render them, and the loss masks that they should get."""

import json
import random

import numpy as np
import pyarrow.parquet as pq
from tokenizers import AddedToken

from corpus_assets_tests.support.built import read_prefix
from corpus_assets_tests.support.text import documents

MASKED = {"template": "tokenizer", "tools": "tools", "loss": "assistant"}
MARKERS = ["<s>", "<|start|>", "<|end|>"]
WITH_BLOCKS = r"""{{ bos_token }}{% if tools %}<|start|>tools {{ tools | tojson }}<|end|>{% endif %}
{% for message in messages %}
{{ '<|start|>' + message.role + '\n' }}
{%- if message.role == 'assistant' %}
{% generation %}{{ message.content }}
{%- for call in message.tool_calls %}{{ call.function | tojson }}{% endfor %}<|end|>{% endgeneration %}
{%- else %}{{ message.content }}<|end|>{% endif %}{{ '\n' }}
{%- endfor %}
{% if add_generation_prompt %}{{ '<|start|>assistant\n' }}{% endif %}"""
WITHOUT_BLOCKS = WITH_BLOCKS.replace("{% generation %}", "").replace("{% endgeneration %}", "")

_PARAMETERS = {"type": "object", "properties": {"city": {"type": "string", "description": "Its name"}}}
TOOLS = [{"type": "function", "function": {"name": "clock", "description": "The time", "parameters": _PARAMETERS}}]
_CALL = {"type": "function", "id": "call00001", "function": {"name": "clock", "arguments": {"city": "Tromsø"}}}


def turns(*words):
    return [{"role": ("user", "assistant")[turn % 2], "content": content} for turn, content in enumerate(words)]


def with_tool_call(question, answer):
    call = {"role": "assistant", "content": "", "tool_calls": [_CALL]}
    result = {"role": "tool", "name": "clock", "tool_call_id": _CALL["id"], "content": "12:00"}
    return [*turns(question), call, result, {"role": "assistant", "content": answer}]


def chat_records(count, seed=0, words=(2, 12)):
    """Records of one to three exchanges. Every third has a tool call, and every fourth a system message."""
    rng, texts = random.Random(seed), iter(documents(8 * count, seed, words))
    records = []
    for number in range(count):
        messages = [{"role": "system", "content": next(texts)}] if number % 4 == 3 else []
        messages += with_tool_call("When?", next(texts)) if number % 3 == 2 else []
        messages += turns(*(next(texts) + rng.choice(["", ".", " é中😀"]) for _ in range(2 * rng.randint(1, 3))))
        records.append({"text": messages, "tools": TOOLS if number % 3 == 2 else None})
    return records


def save_chat_model(folder, tokenizer, template, markers=MARKERS):
    tokenizer.add_special_tokens([AddedToken(marker, normalized=False) for marker in markers])
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "<|endoftext|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"chat_template": template}))
    return folder


def transformers_masks(model, records, template):
    """Return the ids and `assistant_masks` that transformers gives each record under a template with blocks."""
    from transformers import PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast.from_pretrained(model)
    options = {"chat_template": template, "return_dict": True, "return_assistant_tokens_mask": True}
    found = [tokenizer.apply_chat_template(record["text"], record.get("tools"), **options) for record in records]
    return [(encoded["input_ids"], encoded["assistant_masks"]) for encoded in found]


def megatron_masks(built, splits=("train", "validation", "test")):
    """Return the ids and the mask of each document of the Megatron output, by uid."""
    found = {}
    for index in (index for split in splits for index in built.folder.glob(f"{split}/*.idx")):
        rows, mask = read_prefix(index), np.fromfile(index.with_suffix(".loss"), np.uint8)
        uids = np.load(index.with_suffix(".ids.npy")).tolist()
        masks = np.split(mask, np.cumsum([len(rows[uid]) for uid in uids])[:-1])
        for uid, document_mask in zip(uids, masks, strict=True):
            pair = rows[uid], document_mask.tolist()
            assert found.setdefault(uid, pair) == pair  # every copy is alike
    return found


def masks_in_input_order(built):
    found = megatron_masks(built)
    return [found[row["uid"]] for row in built.kept]


def parquet_records(built, folder, split="train"):
    files = sorted(built.folder.glob(f"{folder}/{split}-*.parquet"))
    return [row for file in files for row in pq.read_table(file).to_pylist()]
