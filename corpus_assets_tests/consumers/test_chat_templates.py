"""Loss masks under published chat templates. TRL ships each as it is, and again with `{% generation %}` blocks."""

import re
from importlib.resources import files

import pytest
from tokenizers import Tokenizer

from corpus_assets_tests.support.chats import (
    MASKED,
    chat_records,
    masks_in_input_order,
    save_chat_model,
    transformers_masks,
    turns,
)

MARKER = r"<\|\w+\|>|<｜[^｜]+｜>|<(?:start|end)_of_turn>|\[/?[A-Z_]{4,}\]"
WITH_TOOLS = ["qwen2_5", "qwen3_coder", "llama3_1", "mistral_nemo", "glm4moe"]
WITHOUT_TOOLS = ["smollm2", "gemma3", "phi4", "deepseekv3"]


def template_of(name):
    return (files("trl") / f"chat_templates/{name}.jinja").read_text("utf-8")


def built_with(project, tokenizer_file, template, records):
    markers = ["<s>", *sorted(set(re.findall(MARKER, template)))]
    model = save_chat_model(project.folder / "model", Tokenizer.from_file(str(tokenizer_file)), template, markers)
    project.write("a/a.jsonl", records)
    return project.source(chat=MASKED).build(tokenizer={"load": "model"}), model


def without_line_breaks_after_turns(ids, mask, line_break):
    """TRL's blocks take in the line break after a turn's end marker, which the model never writes."""
    return [
        int(loss and (id != line_break or after)) for id, loss, after in zip(ids, mask, [*mask[1:], 0], strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "blocks"),
    [*((name, False) for name in WITH_TOOLS + WITHOUT_TOOLS), ("qwen3", True), ("llama3_1", True), ("gemma3", True)],
)
def test_masks_are_the_assistant_masks_of_transformers(project, tokenizer_file, name, blocks):
    records = [record for record in chat_records(8) if name not in WITHOUT_TOOLS or not record["tools"]]
    with_blocks = template_of(f"{name}_training")
    template = with_blocks if blocks else template_of(name)
    assert ("endgeneration" in template) == blocks
    built, model = built_with(project, tokenizer_file, template, records)
    wanted = transformers_masks(model, records, with_blocks)
    if not blocks:
        (line_break,) = built.tokenizer.encode("\n").ids
        wanted = [(ids, without_line_breaks_after_turns(ids, mask, line_break)) for ids, mask in wanted]
    if name == "glm4moe":  # its turns have no end marker, so TRL adds one to the last, where a release has the EOS
        assert masks_in_input_order(built) == [([*ids[:-1], 0], mask) for ids, mask in wanted]
    else:
        assert masks_in_input_order(built) == [([*ids, 0], [*mask, 0]) for ids, mask in wanted]


def test_qwen3_which_keeps_only_the_last_turns_reasoning(project, tokenizer_file):
    thinking = turns("One?", "<think>\nEarly\n</think>\n\nYes", "Two?", "<think>\nLate\n</think>\n\nNo")
    built, _ = built_with(project, tokenizer_file, template_of("qwen3"), [{"text": thinking}, *chat_records(6)])
    assert "Early" not in built.texts()[0] and "Late" in built.texts()[0]
    for text, (ids, mask) in zip(built.texts(), masks_in_input_order(built), strict=True):
        trained = built.tokenizer.decode([id for id, loss in zip(ids, mask, strict=True) if loss], False)
        assert trained == "".join(re.findall(r"<\|im_start\|>assistant\n(.*?<\|im_end\|>)", text, re.DOTALL))
