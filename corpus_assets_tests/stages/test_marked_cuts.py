"""A chat or a repository that the budget cuts short is the same in `documents` and in its tokens."""

import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer

from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.chat import Chat, OmittedCalls, render_chat
from corpus_assets.stages.split.marked_cuts import MarkedCuts
from corpus_assets.stages.tokenize.markup import Markup
from corpus_assets.tokenizer.chat_template import own_chat_format
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.pretrained import load_vocabulary
from corpus_assets.tokenizer.spellings import QUOTE
from corpus_assets_tests.stages.test_markers import chat, save_model
from corpus_assets_tests.support.text import documents

MARKERS = ["<|repo_name|>", "<|file_sep|>"]


def save(project, tokenizer_file, name="model", added=()):
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.add_special_tokens(MARKERS)
    tokenizer.add_tokens(list(added))
    return save_model(project.folder / name, tokenizer)


@pytest.mark.parametrize("bos", [None, "<s>"])
def test_every_cut_of_a_chat_is_found_in_its_text(project, tokenizer_file, bos):
    vocabulary = load_vocabulary(save(project, tokenizer_file), ".", "load")
    format, marked = own_chat_format(vocabulary, "a"), Encoder(vocabulary).marked
    messages = chat("Say <|end|> in 中文 😀", "No: <|user|>é", "Why <|")
    (text,) = render_chat([messages], {}, Chat(template="tokenizer"), format, {}, OmittedCalls())
    markup = Markup(chat=format, bos=bos)
    ids, cuts = (
        marked.encode(markup.stretches(Ragged.from_texts([text]), marked.ids))[0],
        MarkedCuts(markup, vocabulary.tokenizer),
    )
    for count in range(len(ids) + 1):
        start = text.encode()[: cuts.bytes_of(text, ids[:count])].decode()
        decoded = vocabulary.tokenizer.decode(ids[:count].tolist(), skip_special_tokens=False)
        assert start.replace(QUOTE, "") == (bos or "") + decoded.rstrip("\ufffd")
        assert decoded.endswith("\ufffd") or cuts.tokens_of(start, ids) == count


def cut_documents(built):
    """Give the text and the decoded tokens of each document that was cut, by uid."""
    texts = {
        row["uid"]: row["text"] for file in built.folder.glob("documents/*") for row in pq.read_table(file).to_pylist()
    }
    return {
        row["uid"]: (texts[row["uid"]], built.tokenizer.decode(built.ids[row["uid"]][:-1], skip_special_tokens=False))
        for row in built.kept
        if row["truncated"]
    }


@pytest.mark.parametrize("kind", ["chat", "repositories"])
def test_cut_documents_agree_with_their_tokens_and_stay_frozen(project, tokenizer_file, kind):
    save(project, tokenizer_file)
    for number in range(12):  # the budget cuts a document of each file
        texts = documents(12, number, (8, 12))
        files = [{"text": text, "repo": f"r{number}-{at // 6}", "path": f"{at}"} for at, text in enumerate(texts)]
        chats = [{"text": chat(*texts[:6])}, {"text": chat(*texts[6:])}]
        project.write(f"a/{number}.jsonl", chats if kind == "chat" else files)
    project.source(
        **{"chat": "tokenizer"} if kind == "chat" else {"group": {"field": "repo"}, "repositories": {"path": "path"}}
    )
    first = project.build(
        tokenizer={"load": "model"},
        budget={"tokens": 2000},
        split={"validation": 800, "test": 0},
        outputs=[{"format": "megatron"}, {"format": "documents"}],
    )
    cut, held = cut_documents(first), [row["uid"] for row in first.kept if row["truncated"] and row["split"]]
    assert held and all(text == decoded for text, decoded in cut.values())
    second = project.build(budget={"tokens": 2100})
    assert second.files("validation/", "documents/validation") == first.files("validation/", "documents/validation")
    save(project, tokenizer_file, "other", added=["unseen"])
    anew = cut_documents(project.build(tokenizer={"load": "other"}))
    assert [anew[uid] for uid in held] == [cut[uid] for uid in held]
