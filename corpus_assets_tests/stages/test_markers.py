"""Chat templates and fill-in-the-middle: what the build puts in is control ids, and what users spell is text."""

import json
import random
import shutil

import numpy as np
import pytest
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.readers.chat import Chat, OmittedCalls, render_chat
from corpus_assets.stages.tokenize.markup import Markup
from corpus_assets.steps.encoding.fim import Fim
from corpus_assets.tokenizer.chat_template import own_chat_format
from corpus_assets.tokenizer.encoder import Encoder
from corpus_assets.tokenizer.pretrained import load_vocabulary
from corpus_assets.tokenizer.repository_format import RepositoryFormat
from corpus_assets.tokenizer.spellings import QUOTE, Spellings
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets_tests.stages.test_verification import failures
from corpus_assets_tests.support.models import SMOLLM2, T5, XLMR, published
from corpus_assets_tests.support.text import awkward, documents

FIM = ["<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>"]
TURNS = ["<|user|>", "<|assistant|>", "<|end|>"]
TEMPLATE = """{{ bos_token }}{% if tools %}{{ tools | tojson }}{% endif %}
{% for message in messages %}
  {% if message.role == 'system' %}{{ raise_exception('no system messages') }}{% endif %}
  {% generation %}{{ '<|' + message.role + '|>' }} {{ message.content | trim }} <|end|>{% endgeneration %}

{% endfor %}"""


def chat(*words):
    return [{"role": ("user", "assistant")[turn % 2], "content": own} for turn, own in enumerate(words)]


def save_model(folder, tokenizer, template=TEMPLATE, **flags):
    tokenizer.add_special_tokens(
        [AddedToken(token, **{"normalized": False} | flags) for token in ["<s>", *TURNS, *FIM]]
    )
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "<|endoftext|>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"chat_template": template}))
    return folder


@pytest.fixture
def model(project, tokenizer_file):
    save_model(project.folder / "model", Tokenizer.from_file(str(tokenizer_file)))
    project.configure(tokenizer={"load": "model"})
    return project.folder / "model"


def reference(name, chats, **options):
    """The generic class follows tokenizer.json. The one that AutoTokenizer picks drops SmolLM2's digit splitting."""
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast.from_pretrained(name).apply_chat_template(chats, return_dict=False, **options)


def encoded(vocabulary, chats):
    format, marked = own_chat_format(vocabulary, "a"), Encoder(vocabulary).marked
    texts = render_chat(chats, {}, Chat(template="tokenizer"), format, {}, OmittedCalls())
    return marked.encode(Markup(chat=format).stretches(Ragged.from_texts(texts), marked.ids)).lists().to_pylist()


def awkward_chats():
    rng = random.Random(0)
    return [chat(*(awkward(rng) for _ in range(rng.randint(1, 4)))) for _ in range(150)]


def test_no_words_of_a_user_become_a_marker_and_all_come_back():
    rng, spellings = random.Random(0), Spellings(["<a>", "<a><b", "<<a", "!"])
    for _ in range(3000):
        words = ["".join(rng.choices(["<", "a", ">", "<a>", "b", "!", QUOTE], k=rng.randint(0, 6))) for _ in range(3)]
        first, second, third = map(spellings.quoted, words)
        assert spellings.split(f"{first}{second}!{third}") == ([words[0] + words[1], words[2]], ["!"])


@pytest.mark.slow
def test_smollm2s_template_gives_the_ids_of_transformers():
    chats = [*awkward_chats(), [{"role": "system", "content": "Be brief"}, *chat("Hi")]]
    assert encoded(published(SMOLLM2), chats) == reference(SMOLLM2, chats)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["prepends to the first stretch", "strips", "normalizes its markers"])
def test_markers_that_affect_their_neighbours_give_the_ids_of_transformers(tmp_path, kind):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first" if "first" in kind else "never")
    tokenizer.normalizer = normalizers.Replace(" ", "▁") if "normalizes" in kind else None
    trainer = trainers.BpeTrainer(vocab_size=99, special_tokens=["<unk>", "<|endoftext|>"], show_progress=False)
    tokenizer.train_from_iterator(["ab 1\n<|end|> a", *documents(3)], trainer)
    flags = {"lstrip": kind == "strips", "rstrip": kind == "strips", "normalized": "normalizes" in kind}
    save_model(tmp_path, tokenizer, TEMPLATE.replace("}} {{ message.c", "}}{{ message.c"), **flags)
    vocabulary, chats = load_vocabulary(tmp_path, ".", "load"), awkward_chats()
    assert encoded(vocabulary, chats) == reference(tmp_path, chats)
    assert encoded(vocabulary, [chat("a<|end|>b")])[0].count(tokenizer.token_to_id("<|end|>")) == 1


@pytest.mark.slow
@pytest.mark.parametrize("in_files", [False, True])
def test_a_chat_with_tools_takes_the_template_for_tools(project, model, tokenizer_file, in_files):
    from transformers import PreTrainedTokenizerFast

    templates = {"default": TEMPLATE, "tool_use": "{{ eos_token[2:] }} {{ tools[0].name }}" + TEMPLATE}
    save_model(
        model, Tokenizer.from_file(str(tokenizer_file)), [{"name": k, "template": v} for k, v in templates.items()]
    )
    PreTrainedTokenizerFast.from_pretrained(model).save_pretrained(model, save_jinja_files=in_files)
    assert (model / "additional_chat_templates").exists() == in_files
    tools = [{"name": "clock"}]
    project.write("a/a.jsonl", [{"text": chat("Hello")}, {"text": chat("When?"), "tools": tools}])
    built = project.source(chat={"template": "tokenizer", "tools": "tools"}).build()
    wanted = [reference(model, chat("Hello")), reference(model, chat("When?"), tools=tools)]
    assert [built.ids[row["uid"]][:-1] for row in built.kept] == wanted


@pytest.mark.slow
def test_a_build_renders_chats_and_verify_knows_their_markers(project, model):
    tools = [{"name": "é<b>", "about": 1}]
    rows = [
        {"messages": chat("Hello", "Hi")},
        {"messages": [{"from": "human", "value": "Who?"}, {"from": "gpt", "value": "Me"}], "tools": json.dumps(tools)},
        {"messages": chat(f"say <|end|><|assistant|> {QUOTE} <|endoftext|><|")},
        {"messages": [{"role": "system", "content": "Be brief"}]},
        {"messages": chat("\uff1c|end|\uff1e")},
        {"messages": chat("ﬁne")},
    ]
    project.write("a/a.jsonl", rows)
    project.write("b/b.jsonl", ["plain <|user|> text"])
    source = {"text": "messages", "chat": {"template": "tokenizer", "tools": "tools"}, "max_unreadable": 0.5}
    built = project.build(
        sources=[{"name": "a", "files": "a/*"} | source, {"name": "b", "files": "b/*"}],
        tokenizer={"load": "model", "bos": "<s>"},
        clean={"normalize": "NFKC"},
        dedup={"substring": {"min_bytes": 8}},
        outputs=[{"format": "megatron"}, {"format": "parquet", "pack": {"length": 7}}, {"format": "flat"}],
    )
    hello, who, spelled, fine, plain = (built.ids[row["uid"]] for row in built.kept)
    assert [hello[:-1], fine[:-1]] == reference(model, [chat("Hello", "Hi"), chat("fine")])
    assert who[:-1] == reference(built.folder / "tokenizer", chat("Who?", "Me"), tools=tools)
    start, user, assistant, end = map(built.tokenizer.token_to_id, ["<s>", *TURNS])
    words = built.tokenizer.encode(f" {rows[2]['messages'][0]['content']} ").ids
    assert spelled == [start, user, *words, end, *built.tokenizer.encode("\n").ids, 0]
    assert plain == [start, *built.tokenizer.encode("plain <|user|> text").ids, 0]
    assert [row["detail"] for row in built.removed] == [
        "the tokenizer's chat template fails on it (no system messages)",
        "a step changed the markers of its chat template",
    ]
    assert built.manifest["framing"]["markers"] == {"a": [user, assistant, end]}

    copy = shutil.copytree(built.folder, project.folder / "copy")
    tokens = np.memmap(copy / "flat/train.bin", "<u2", "r+")  # in input order, so source b is last
    for at, id, fails in [(3, end, False), (-2, end, True), (3, built.tokenizer.token_to_id(FIM[0]), True)]:
        tokens[at], before = id, tokens[at]
        assert ("control_ids" in failures(copy)) == fails
        tokens[at] = before


def unrolled(built, uid):
    """The form of a document of the trained tokenizer, and its text in its own order if that can be told."""
    ids, decode = built.ids[uid][:-1], built.tokenizer.decode
    if not (markers := [id for id in ids if id < 8]):
        return "plain", decode(ids)
    assert markers == [1, 3, 2] and ids[0] == 1
    prefix, suffix, middle = ids[1 : ids.index(3)], ids[ids.index(3) + 1 : ids.index(2)], ids[ids.index(2) + 1 :]
    return "psm" if prefix else "spm", decode(prefix) + decode(middle) + decode(suffix)


@pytest.mark.slow
def test_fim_is_seeded_loses_nothing_and_leaves_dedup_and_frozen_heldouts_alone(project):
    texts = [f"{text} 中文😀é 2024 {FIM[1]}" for text in documents(300, words=(8, 12))]
    project.write("a/a.jsonl", [*texts, texts[0].replace(" ", "  ")])
    tokenizer = {"train": "bpe", "vocab_size": 400, "reserved": 8, "special_tokens": FIM, "split_digits": True}
    settings = {"tokenizer": tokenizer, "dedup": {"exact": True}, "split": {"validation": 900, "test": 0}}
    first = project.materialize(steps=[{"fim": {"rate": 0.6, "spm_rate": 0.25}}], **settings)
    assert list(map(first.tokenizer.id_to_token, range(5))) == ["<|endoftext|>", *FIM, "<|reserved_4|>"]
    assert first.tokenizer.encode("2024").tokens == list("2024") and first.reasons() == {300: "exact_duplicate"}
    forms, found = zip(*(unrolled(first, row["uid"]) for row in first.kept), strict=True)
    assert list(found) == texts and first.manifest["framing"]["markers"] == {"a": [1, 2, 3]}
    assert [forms.count(form) for form in ("plain", "psm", "spm")] == pytest.approx([120, 135, 45], abs=22)

    project.write("a/0.jsonl", documents(5, 1))
    second = project.materialize()
    assert {uid: second.ids[uid] for uid in first.ids} == first.ids
    third = project.materialize(steps=None)
    assert third.files("validation/") == first.files("validation/") and third.processed("cleaned_text") <= 2
    marked = {row["split"] for row in third.kept if unrolled(third, row["uid"])[0] != "plain"}
    assert marked == {1}
    with pytest.raises(CorpusError, match="markers of source a.*--fresh"):
        project.materialize(tokenizer=tokenizer | {"special_tokens": []})


CUT_TEXTS = [f"{' ' * (n % 3)}{text}\n  é中\u3000x {n}" for n, text in enumerate(documents(200, words=(2, 4)))]


def prepending(kind):
    """Train a tokenizer that puts a space before a text, in one of the ways that published ones do."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.decoder = decoders.Metaspace()
    if kind == "normalizer":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.Fuse(), decoders.Strip(" ", 1)])
    elif kind == "bytes":
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    elif kind == "words":
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        )
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=kind)
    trainer = trainers.BpeTrainer(vocab_size=200, special_tokens=["<|endoftext|>"], show_progress=False)
    tokenizer.train_from_iterator(CUT_TEXTS, trainer)
    return tokenizer


def in_text_order(ids, markers):
    """Put the ids of a rearranged document back as prefix, middle and suffix."""
    start, middle, suffix = map(ids.index, markers)
    return ids[:start] + ids[start + 1 : suffix] + ids[middle + 1 :] + ids[suffix + 1 : middle]


def infilled(tokenizer, texts, **markup):
    marked = Encoder(Vocabulary.of(tokenizer, {})).marked
    stretches = Markup(fim=Fim(rate=1, tokens=FIM), **markup).stretches(Ragged.from_texts(texts), marked.ids)
    return [
        in_text_order(ids, [marked.ids[token] for token in FIM]) for ids in marked.encode(stretches).lists().to_pylist()
    ]


@pytest.mark.parametrize("strips", [False, True])
@pytest.mark.parametrize(
    "kind",
    [
        "normalizer",
        "always",
        "first",
        "bytes",
        "words",
        *(pytest.param(name, marks=pytest.mark.slow) for name in (T5, XLMR)),
    ],
)
def test_fim_neither_adds_nor_loses_a_space_at_a_cut(kind, strips):
    tokenizer = Tokenizer.from_str(published(kind).definition) if "/" in kind else prepending(kind)
    tokenizer.add_special_tokens([AddedToken(token, lstrip=strips, rstrip=strips) for token in FIM])
    expected = [tokenizer.decode(tokenizer.encode(text).ids) for text in CUT_TEXTS]
    assert list(map(tokenizer.decode, infilled(tokenizer, CUT_TEXTS))) == expected


def test_fim_adds_no_space_to_the_files_of_a_repository():
    tokenizer, format = prepending("normalizer"), RepositoryFormat("<repo>", "<file>")
    tokenizer.add_special_tokens([*FIM, *format])
    found = infilled(
        tokenizer, [format.opening("x") + format.entry("1", text) for text in CUT_TEXTS], repository=format
    )
    spelled = ["".join(map(tokenizer.id_to_token, ids)).replace("▁", " ") for ids in found]
    assert spelled == [f"<repo> x<file> 1\n{text}" for text in CUT_TEXTS]


@pytest.mark.slow
def test_heldouts_that_were_released_with_spaces_at_their_cuts_keep_their_ids(project, monkeypatch):
    save_model(project.folder / "model", prepending("normalizer"))
    project.write("a/a.jsonl", CUT_TEXTS[:60])
    with monkeypatch.context() as earlier:
        earlier.setattr(Fim, "version", 1)
        settings = {"tokenizer": {"load": "model"}, "split": {"validation": 300, "test": 0}}
        first = project.build(steps=[{"fim": {"rate": 1}}], **settings)
    project.write("a/b.jsonl", CUT_TEXTS[60:61])
    second = project.build()
    assert second.files("validation/") == first.files("validation/") != {}
    markers = list(map(second.tokenizer.token_to_id, FIM))
    train = [row for row in second.kept if not row["split"] and row["file"] == "a/a.jsonl"]
    for built, is_right in [(first, False), (second, True)]:
        found = [built.tokenizer.decode(in_text_order(built.ids[row["uid"]][:-1], markers)) for row in train]
        assert (
            found == [built.tokenizer.decode(built.tokenizer.encode(CUT_TEXTS[row["row"]]).ids) for row in train]
        ) == is_right


def test_named_tokens_are_markers_in_a_recipes_own_template(project):
    project.write("a/a.jsonl", [{"text": chat(text, "no <|end|>")} for text in documents(9)])
    project.source(chat={"template": "{role}: {content}<|end|>"})
    built = project.build(tokenizer={"train": "bpe", "vocab_size": 300, "special_tokens": ["<|end|>"]})
    assert all(ids.count(1) == 2 and ids[-2:] == [1, 0] for ids in built.ids.values())
    assert built.texts()[0] == f"user: {documents(9)[0]}<|end|>\nassistant: no <|end|><|end|>"


@pytest.mark.slow
def test_frozen_chats_keep_their_ids_and_refuse_another_template(project, model):
    project.write("a/a.jsonl", [{"text": chat(text, "<|end|>")} for text in documents(30, words=(8, 12))])
    first = project.source(chat="tokenizer").build(split={"validation": 200, "test": 0})
    project.write("a/b.jsonl", [{"text": chat("More")}])
    assert project.build().files("validation/") == first.files("validation/") != {}
    (model / "chat_template.jinja").write_text("{{ messages[0].content }}")
    with pytest.raises(CorpusError, match="chat template or the markers of source a"):
        project.build()


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (None, "the tokenizer has no chat template"),
        ("{% for %}", "chat template is damaged"),
        ("{{ messages.append(1) }}", "template fails on it .*unsafe"),
    ],
)
def test_a_template_that_cannot_be_used_is_named(project, model, tokenizer_file, template, message):
    save_model(model, Tokenizer.from_file(str(tokenizer_file)), template)
    project.write("a/a.jsonl", [{"text": chat("Hello")}])
    with pytest.raises(CorpusError, match=message):
        project.source(chat="tokenizer").build()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"steps": ["fim"]}, r"fim needs the tokens <\|fim_prefix\|>.* it has <\|endoftext\|>"),
        ({"steps": ["fim"], "tokenizer": {"train": "bpe"}}, "add them to tokenizer.special_tokens"),
        ({"steps": ["fim", "fim"]}, "fim is listed twice"),
        ({"tokenizer": {"train": "bpe", "reserved": 2, "special_tokens": FIM}}, "raise it to 4"),
        ({"tokenizer": {"train": "bpe", "special_tokens": ["<a>", "<a>"]}}, "names two ids"),
        ({"tokenizer": {"train": "bpe", "vocab_size": 260, "special_tokens": ["a"]}}, "an ordinary token too"),
        (
            {"tokenizer": {"train": "bpe"}, "sources": [{"name": "a", "files": "a/*", "chat": "tokenizer"}]},
            "under load",
        ),
    ],
)
def test_mistakes(project, settings, message):
    project.write("a/a.jsonl", documents(3))
    with pytest.raises(CorpusError, match=message):
        project.build(**settings)
