import random
import textwrap

import ftfy
import pytest
from tokenizers import Tokenizer

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.text import documents


def test_text_is_left_alone_unless_asked(project):
    texts = ["cafÃ© e\u0301\r\n\x00  x ", "<|endoftext|> inside"]
    project.write("a/a.jsonl", texts)
    assert project.build().texts() == texts


@pytest.mark.parametrize(
    ("setting", "before", "after"),
    [
        ({"repair": True}, "cafÃ© â€œhiâ€\x9d", "café “hi”"),
        ({"normalize": "NFC"}, "e\u0301", "é"),
        ({"normalize": "NFKC"}, "ﬁ①", "fi1"),
        ({"line_ends": True}, "a\r\nb\rc\u2028d", "a\nb\nc\nd"),
        ({"control_chars": True}, "a\x00b\x1b\tc\x9f\n", "ab\tc\n"),
        ({"remove_whitespace": True}, " a b\n\u00a0c ", "abc"),
    ],
)
def test_each_edit_changes_what_it_should_and_counts_it(project, setting, before, after):
    project.write("a/a.jsonl", ["déjà", before, "plain"])
    built = project.build(clean=setting)
    assert built.texts() == ["déjà", after, "plain"]
    assert built.manifest["edits"] == dict.fromkeys(setting, 1)


def test_repair_skips_no_text_that_ftfy_would_change(project):
    rng = random.Random(0)
    words = ["café", "à la", "naïve", "Привет", "中文", "“q”", "😀", "plain", "Ångström", "ελλάδα", "—", "Š", "†"]
    texts = []
    for _ in range(1500):
        encoding = rng.choice(["utf-8", "latin-1", "cp1252", "cp1251", "cp1250", "mac-roman", "cp437"])
        text = " ".join(rng.choices(words, k=rng.randint(1, 3))).encode().decode(encoding, "replace")
        texts.append(f"x {text} y".replace("\xa0", rng.choice(" \xa0")))
    project.write("a/a.jsonl", texts)
    assert project.build(clean={"repair": True}).texts() == list(map(ftfy.fix_encoding, texts))


def test_filters_give_their_reasons(project):
    kept = [
        "é" * 20,
        "The strengths of rhythms were tested twice.",
        "for (i = 0; i < n; ++i) sum += xs[i];",
        "这是一个完全正常的中文句子，不应该被过滤掉的。",
    ]
    mash = ["asdfghjkl qwertyuiop zxcvbnm", "sdkfjhsdkfj hsdfkjsdhf jkhdfg", "aaaaaaaaaaaaaaaaaaaaaaaa"]
    project.write("a/a.jsonl", ["é" * 19, "word " * 21, *mash, *kept])
    built = project.build(clean={"min_chars": 20, "max_chars": 100, "keyboard_mash": True})
    assert built.texts() == kept
    assert list(built.reasons().values()) == ["too_short", "too_long", *["keyboard_mash"] * 3]
    assert "source a lost most of its 9 records" in built.manifest["warnings"][0]


def test_trash_is_what_takes_too_many_tokens(project, tokenizer_file):
    texts = documents(60, words=(3, 12))
    project.write("a/a.jsonl", texts)
    built = project.build(clean={"trash": {"cutoff": 0.4, "tokenizer": str(tokenizer_file)}})
    counter = Tokenizer.from_file(str(tokenizer_file))
    expected = [text for text in texts if len(counter.encode(text).ids) < 0.4 * len(text)]
    assert built.texts() == expected and 5 < len(expected) < 55


def test_trash_by_a_tokenizer_of_the_recipes_own_outlives_a_refresh(project):
    project.write("a/a.jsonl", [*documents(80), "§$%&/()=?¿ 8#~|^°"])
    first = project.materialize(clean={"trash": {"cutoff": 0.6}}, tokenizer={"train": "bpe", "vocab_size": 500})
    project.write("a/b.jsonl", documents(20, 5))
    assert first.reasons() == {80: "trash"} and project.materialize().processed("cleaned_text") == 1


def test_chat_records_are_rendered(project):
    messages = [
        {"role": "user", "content": "Hi {role}"},
        {"role": "assistant", "content": [{"type": "text", "text": "Yo"}]},
    ]
    project.write("a/a.jsonl", [{"messages": messages}, {"messages": []}, {"messages": [{"oops": 1}]}])
    built = project.source(
        text="messages", chat={"template": "<{role}>{content}", "join": "|"}, max_unreadable=1
    ).build()
    assert built.texts() == ["<user>Hi {role}|<assistant>Yo"] and built.reasons() == {1: "empty", 2: "unreadable"}


def test_a_users_steps_run_and_editing_their_code_runs_them_again(project):
    module = """
        import pyarrow.compute as pc
        from my_words import BANNED

        def allowed(texts):
            return [BANNED not in text for text in texts.to_pylist()]

        def shout(texts, end):
            return [text + end for text in pc.utf8_upper(texts).to_pylist()]
    """
    project.write("my_steps.py", textwrap.dedent(module))
    project.write("my_words.py", "BANNED = 'red'")
    project.write("a/a.jsonl", ["red fox", "blue hen"])
    built = project.build(
        clean={"custom": [{"filter": "my_steps:allowed"}, {"map": "my_steps.shout", "options": {"end": "!"}}]}
    )
    assert built.texts() == ["BLUE HEN!"] and built.reasons() == {0: "custom_allowed"}
    project.write("my_words.py", "BANNED = 'hen'")
    assert project.build().texts() == ["RED FOX!"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def f(texts): return [True] * 9", "gave 9 values"),
        ("def f(texts): 1 / 0", "ZeroDivisionError"),
        ("def f(texts): raise SystemExit(3)", "failed with SystemExit"),
        ("raise SystemExit(3)", "cannot import"),
        ("", "has no function f"),
        ("def", "cannot import"),
    ],
)
def test_a_broken_step_is_named(project, body, message):
    project.write("broken_step.py", body)
    project.write("a/a.jsonl", ["text"])
    with pytest.raises(CorpusError, match=f"clean.custom: .*{message}"):
        project.build(clean={"custom": [{"filter": "broken_step:f"}]})
