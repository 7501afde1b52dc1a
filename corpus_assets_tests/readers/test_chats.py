"""Chats as data sets store them give the text that `apply_chat_template` gives for the messages that were meant."""

import json
from contextlib import chdir

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from tokenizers import Tokenizer

from corpus_assets.commands.init.source_draft import draft_sources
from corpus_assets.errors import CorpusError
from corpus_assets.readers import chat as chat_reader
from corpus_assets.readers.chat import Chat, OmittedCalls, render_chat
from corpus_assets.stages.clean.cleaned_text import CleanedText
from corpus_assets.stages.ingest.documents import ReadSummary, read_documents
from corpus_assets.stages.ingest.pieces import pieces_of, spans_of
from corpus_assets.stages.ingest.source_files import list_sources
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.tokenizer import pretrained
from corpus_assets.tokenizer.chat_template import ChatFormat, own_chat_format
from corpus_assets.tokenizer.pretrained import load_vocabulary, with_framing_tokens
from corpus_assets.tokenizer.spellings import QUOTE
from corpus_assets.tokenizer.vocabulary import Vocabulary
from corpus_assets_tests.stages.test_markers import chat, reference, save_model
from corpus_assets_tests.support.text import documents

TURNS = "{{ tools | tojson if tools }}"
TURNS += "{% for m in messages %}[{{ m.role }}]{{ m['content'] | trim }}CALLS<|end|>{% endfor %}"
EVERY_CALL = "{% for c in m.tool_calls %}{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %}"
WITH_CALLS = TURNS.replace("CALLS", EVERY_CALL)
ENDING_IN_EOS = "\n  {% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"


def call(name, arguments):
    return {"type": "function", "function": {"name": name, "arguments": arguments}}


def calling(*calls, content=None):
    return [*chat("Go on."), {"role": "assistant", "content": content, "tool_calls": list(calls)}]


def tool(name, **properties):
    return {"type": "function", "function": {"name": name, "parameters": {"properties": properties}}}


def chat_format(template):
    return ChatFormat(markers=("<|end|>",), template=template)


def rendered(messages, template=WITH_CALLS, tools=None):
    """Return a chat's text, and the number of calls that the template left out."""
    settings, problems, omitted = Chat(template="tokenizer", tools="tools"), {}, OmittedCalls()
    (text,) = render_chat([messages], {"tools": [tools]}, settings, chat_format(template), problems, omitted)
    assert problems == {}
    return text, omitted.calls


def read(project, template=None, **source):
    """Return the text of each record of a source, or else why it is unreadable."""
    (listed,) = list_sources(project.configure(sources=[{"name": "a"} | source]))
    return [
        batch.problems.get(row) or batch.payload[row].tobytes().decode()
        for piece in pieces_of(listed, spans_of(listed))
        for batch in read_documents(piece, 0, 10**6, ReadSummary(), template and chat_format(template))
        for row in range(len(batch.payload))
    ]


TOOL_ROWS = [
    {
        "messages": [*calling(call("gate", {"side": "é/n"})), {"role": "tool", "content": '{"open": true}'}],
        "tools": [tool("gate", side={"type": "string"})],
    },
    {
        "messages": calling(call("gauge", {"at": {"mile": 3}}), call("stop", {}), content="42"),
        "tools": [tool("gauge", at={"type": "object", "title": "Place"}), tool("stop")],
    },
    {"messages": chat("null", '[{"type": "rain"}]'), "tools": []},
]
OF_THE_MODEL = {"text": "messages", "chat": {"template": "tokenizer", "tools": "tools"}, "template": WITH_CALLS}


def assert_read_as_json_lines(project, *files):
    project.write("rows.jsonl", TOOL_ROWS)
    for source in (OF_THE_MODEL, {"text": "messages", "chat": True}):
        expected = read(project, files="rows.jsonl", **source)
        assert '{"side": "é/n"}' in expected[0] and '{"at": {"mile": 3}}' in expected[1]
        assert [read(project, files=file, **source) for file in files] == [expected] * len(files)


def test_calls_and_tools_in_structs_have_only_their_own_keys(project):
    pq.write_table(pa.Table.from_pylist(TOOL_ROWS), project.folder / "rows.parquet")
    assert_read_as_json_lines(project, "rows.parquet")


def test_a_null_in_json_is_an_argument_and_a_map_is_an_object(project):
    assert '{"side": null}' in rendered(calling(call("gate", {"side": None})))[0]
    function = pa.struct([("name", pa.string()), ("arguments", pa.map_(pa.string(), pa.string()))])
    calls = pa.list_(pa.struct([("function", function)]))
    kind = pa.list_(pa.struct([("role", pa.string()), ("content", pa.string()), ("tool_calls", calls)]))
    messages = pa.array([calling(call("gate", {"side": "n"}))], kind)
    pq.write_table(pa.table({"text": messages}), project.folder / "rows.parquet")
    assert read(project, files="rows.parquet", chat=True) == ['user: Go on.\nassistant: gate({"side": "n"})']


@pytest.mark.slow
@pytest.mark.parametrize("depth", ["inferred", "columns", "messages", "fields", "arguments"])
def test_the_json_features_of_datasets_read_as_json_lines(project, depth):
    from datasets import Dataset, Features, Json, List, Value

    text = Value("string")
    calls = List({"type": text, "function": {"name": text, "arguments": Json()}})
    tools = List({"type": text, "function": {"name": text, "parameters": Json()}})
    features = {
        "columns": {"messages": Json(), "tools": Json()},
        "messages": {"messages": List(Json()), "tools": List(Json())},
        "fields": {"messages": List({"role": text, "content": Json(), "tool_calls": List(Json())}), "tools": Json()},
        "arguments": {"messages": List({"role": text, "content": text, "tool_calls": calls}), "tools": tools},
    }
    options = {"features": Features(features[depth])} if depth in features else {"on_mixed_types": "use_json"}
    data = Dataset.from_list(TOOL_ROWS, **options)
    data.to_parquet(project.folder / "rows.parquet")
    data.save_to_disk(project.folder / "saved")
    assert_read_as_json_lines(project, "rows.parquet", "saved/*.arrow")


def test_text_and_nested_fields_are_read_from_json_columns(project):
    columns = {"text": ['"caf\\u00e9\\n"', "1.50", '["a", "b"]'], "meta": ['{"title": "T"}', "{}", None]}
    table = pa.table({name: pa.array(values, pa.json_()) for name, values in columns.items()})
    pq.write_table(table, project.folder / "rows.parquet")
    assert read(project, files="rows.parquet") == ["café\n", "1.50", "a\n\nb"]
    assert read(project, files="rows.parquet", text="meta.title") == ["T", "", ""]


@pytest.mark.slow
def test_null_content_and_arguments_as_text_give_what_transformers_gives_for_the_object(tmp_path, tokenizer_file):
    save_model(tmp_path, Tokenizer.from_file(str(tokenizer_file)), WITH_CALLS)
    arguments, tools = {"side": "é", "depth": [1, None]}, [tool("gate", side={"type": "string"})]
    expected = reference(tmp_path, calling(call("gate", arguments)), tools=tools, tokenize=False)
    as_text = call("gate", json.dumps(arguments, separators=",:"))
    function = tools[0]["function"]
    tool_as_text = tools[0] | {"function": function | {"parameters": json.dumps(function["parameters"])}}
    for messages, stored_tools in [
        (calling(call("gate", arguments)), tools),
        (calling(as_text), [tool_as_text]),
        (calling(json.dumps(as_text)), [json.dumps(tools[0])]),
        ([*chat("Go on."), {"role": "assistant", "tool_calls": json.dumps([as_text])}], json.dumps(tools)),
        (list(map(json.dumps, calling(as_text))), tools),
    ]:
        assert rendered(messages, tools=stored_tools) == (expected, 0)


@pytest.mark.parametrize(
    ("shown", "arguments", "expected"),
    [
        ("{{ given }}", '{"a":1}', '{"a":1}'),
        ("{{ '(' + given + ')' }}", '{"a":1}', '({"a":1})'),
        ("{% for key, value in given.items() %}{{ key }}={{ value }}{% endfor %}", '{"a":1}', "a=1"),
        ("{{ given | tojson }}", "", "{}"),
        ("{{ given | tojson }}", "print(1)", '"print(1)"'),
        ("{{ given.a }}", '{"a": "\\u003c|end|>"}', f"{QUOTE}<|end|>"),
        ("{{ given }}", '{"a": "<|end|>"}', f'{{"a": "{QUOTE}<|end|>"}}'),
    ],
)
def test_arguments_as_text_suit_templates_that_expect_either_form(shown, arguments, expected):
    template = "{% set given = messages[1].tool_calls[0].function.arguments %}" + shown
    assert rendered(calling(call("gate", arguments)), template)[0] == expected


FIRST_CALL = TURNS.replace("CALLS", "{{ m.tool_calls[0].function.name if m.tool_calls }}")
NO_CALL = TURNS.replace("CALLS", "")
TWICE = calling(call("gate", {}), call("gate", {"side": "n"}), content="I will use gate.")
KNOWN_NAMES_ONLY = "{{ raise_exception('unknown') if messages[1].tool_calls[0].function.name != 'gate' }}"


@pytest.mark.parametrize(
    ("messages", "template", "omitted"),
    [
        (TWICE, WITH_CALLS, 0),
        (TWICE, FIRST_CALL, 1),
        (TWICE, NO_CALL, 2),
        (TWICE, KNOWN_NAMES_ONLY + WITH_CALLS, 0),
        (TWICE, KNOWN_NAMES_ONLY, 2),
        ([{"role": "assistant", "function_call": {"name": "gate", "arguments": "{}"}}], WITH_CALLS, 1),
        ([{"from": "function_call", "value": '{"name": "gate"}'}], WITH_CALLS, 0),
        ([{"from": "function_call", "value": '{"name": "gate"}'}], "{{ messages[0].role }}", 1),
        (chat([{"type": "tool_use", "name": "gate", "input": {}}]), "{{ messages[0].content[0].text }}", 1),
    ],
)
def test_omitted_calls_are_counted_wherever_else_their_name_stands(messages, template, omitted):
    assert rendered(messages, template, [tool("gate")])[1] == omitted


def test_a_build_warns_of_omitted_calls_even_from_its_cache(project, tokenizer_file):
    save_model(project.folder / "model", Tokenizer.from_file(str(tokenizer_file)), FIRST_CALL)
    project.write("a/a.jsonl", [{"text": TWICE}, {"text": calling(*[call("stop", {})] * 3)}, {"text": chat("Hi")}])
    project.source(chat="tokenizer").configure(tokenizer={"load": "model"})
    for outputs in ("megatron", "flat"):
        built = project.materialize(outputs=[{"format": outputs}])
        for told in (built.manifest["warnings"], built.messages):
            assert any("leaves out 3 tool calls, in 2 of 3 chats" in message for message in told)


@pytest.mark.slow
def test_a_heldout_that_is_rendered_otherwise_now_stays_out_of_train(project, tokenizer_file, monkeypatch):
    save_model(project.folder / "model", Tokenizer.from_file(str(tokenizer_file)), WITH_CALLS)
    rows = [{"text": calling(call("note", json.dumps({"words": text})))} for text in documents(30, words=(8, 12))]
    project.write("a/0.jsonl", [{"text": chat("Hi")}])
    project.write("a/a.jsonl", rows * 2)
    project.source(chat="tokenizer").configure(tokenizer={"load": "model"}, dedup={"exact": True})
    with monkeypatch.context() as earlier:
        earlier.setattr(chat_reader, "standard_calls", list)
        earlier.setattr(CleanedText, "version", 3)
        first = project.build(split={"validation": 300, "test": 0})
    held_out = {row["row"]: row["uid"] for row in first.kept if row["split"] and row["file"] == "a/a.jsonl"}
    for more in (1, 2):
        project.write("a/0.jsonl", [{"text": chat(text)} for text in documents(more, 5)])
        built = project.build()
        assert built.files("validation/") == first.files("validation/")
        kept = [row for row in built.kept if row["file"] == "a/a.jsonl"]
        assert {row["row"]: row["uid"] for row in kept if row["split"]} == held_out != {}
        assert [row["row"] for row in kept] == list(range(30))
    assert ['note{"words"' in text for text in built.texts()[2:]] == [row not in held_out for row in range(30)]


# The tokens that a template knows by name


def model_with(folder, tokenizer_file, template, config, legacy=None):
    save_model(folder, Tokenizer.from_file(str(tokenizer_file)))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template} | config
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    if legacy:
        (folder / "special_tokens_map.json").write_text(json.dumps(legacy))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("decoder", [{}, {"added_tokens_decoder": {}}])
@pytest.mark.parametrize(
    ("config", "legacy"),
    [
        ({"eos_token": "<|end|>", "pad_token": None}, {"eos_token": {"content": "<s>"}, "pad_token": "<s>"}),
        ({"eos_token": "<s>", "eot_token": "<|end|>"}, {"eot_token": "<|user|>"}),
        ({"eos_token": "<s>", "extra_special_tokens": {"eot_token": "<|end|>"}}, None),
        ({"eos_token": "<s>", "eot_token": {"__type": "AddedToken", "content": "<|end|>"}}, None),
        ({"eos_token": "<s>"}, {"eot_token": "<|end|>"}),
    ],
)
def test_named_tokens_are_those_of_transformers(tmp_path, tokenizer_file, config, legacy, decoder):
    from transformers import AutoTokenizer

    template = "{{ eos_token }},{{ eot_token }},{{ pad_token }}"
    model = model_with(tmp_path / "model", tokenizer_file, template, config | decoder, legacy)
    with_framing_tokens(load_vocabulary(model, ".", "load"), None, None).write(tmp_path / "stored")
    stored, expected = Vocabulary.read(tmp_path / "stored"), AutoTokenizer.from_pretrained(model)
    assert stored.roles["eos_token"] == expected.eos_token
    text = own_chat_format(stored, "a").render(chat("Hi"), None)
    assert text == expected.apply_chat_template(chat("Hi"), tokenize=False)


@pytest.fixture
def chats_with_eos(project, tokenizer_file):
    model_with(project.folder / "model", tokenizer_file, ENDING_IN_EOS, {"eos_token": "<|end|>"})
    project.write("a/a.jsonl", [{"text": chat(text, "Yes")} for text in documents(30, words=(8, 12))])
    project.source(chat="tokenizer").configure(tokenizer={"load": "model", "eos": "<|endoftext|>"})
    return project


@pytest.mark.slow
@pytest.mark.parametrize("place", ["configuration", "file", "list"])
def test_turns_end_in_the_models_token_and_documents_in_the_recipes(chats_with_eos, tokenizer_file, place):
    project, model = chats_with_eos, chats_with_eos.folder / "model"
    if place == "file":
        (model / "chat_template.jinja").write_text(ENDING_IN_EOS + "!")
    if place == "list":
        model_with(model, tokenizer_file, [{"name": "default", "template": ENDING_IN_EOS}], {"eos_token": "<|end|>"})
    first = project.build(split={"validation": 200, "test": 0})
    project.write("a/b.jsonl", [{"text": chat("More", "No")}])
    second = project.build()
    assert second.files("validation/", "tokenizer/") == first.files("validation/", "tokenizer/")
    assert not any("--fresh" in warning for warning in second.manifest["warnings"])
    ids = second.ids[second.kept[-1]["uid"]]
    assert ids == [*reference(model, chat("More", "No")), 0]
    assert ids[:-1] == reference(second.folder / "tokenizer", chat("More", "No"))
    assert json.loads((second.folder / "tokenizer/tokenizer_config.json").read_text())["eos_token"] == "<|endoftext|>"


@pytest.mark.slow
@pytest.mark.parametrize("split", [None, {"validation": 200, "test": 0}])
def test_a_release_whose_turns_end_in_its_eos_is_corrected_unless_it_has_heldouts(chats_with_eos, monkeypatch, split):
    project = chats_with_eos
    with monkeypatch.context() as earlier:
        earlier.setattr(pretrained, "with_pinned_tokens", lambda companions, tokens: companions)
        earlier.setattr(StoredTokenizer, "version", 3)
        first = project.build(split=split)
    project.write("a/b.jsonl", [{"text": chat("More")}])
    second = project.build()
    assert second.files("validation/") == first.files("validation/")
    assert second.texts()[-1] == ("\nMore<|endoftext|>" if split else "\nMore<|end|>")
    assert any("--fresh" in warning for warning in second.manifest["warnings"]) == bool(split)


# Prompts in fields of their own

ASKED = [{"role": "user", "content": "Is it open?"}]
YES, NO = ([{"role": "assistant", "content": words}] for words in ("Yes", "No, and it will stay shut for a week"))
EXCHANGE = "user: Is it open?\nassistant: Yes"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        pytest.param(
            [
                {"system": "Keep the lock. " * 9, "conversations": [{"from": "human", "value": "Hi"}]},
                {"system": "", "conversations": [{"from": "human", "value": "Ho"}]},
                {"system": "Be brief", "conversations": [{"from": "system", "value": "Be brief"}]},
            ],
            [f"system: {'Keep the lock. ' * 9}\nhuman: Hi", "human: Ho", "system: Be brief"],
            id="system",
        ),
        pytest.param(
            [
                {"instruction": "Add them.", "input": "1, 2", "output": "[3]", "history": [["Hi", "Hello"]]},
                {"instruction": "Is it open?", "input": "", "output": "Yes", "history": []},
                {"instruction": "And now?", "input": "", "output": "", "history": []},
            ],
            ["user: Hi\nassistant: Hello\nuser: Add them.\n\n1, 2\nassistant: [3]", EXCHANGE, ""],
            id="Alpaca",
        ),
        pytest.param(
            [{"system_prompt": "Be brief", "question": "Is it open?", "response": "Yes"}],
            [f"system: Be brief\n{EXCHANGE}"],
            id="question and response",
        ),
        pytest.param(
            [{"rejected": NO[0]["content"], "prompt": "Is it open?", "chosen": "Yes"}], [EXCHANGE], id="texts"
        ),
        pytest.param([{"rejected": NO, "prompt": ASKED, "chosen": YES}], [EXCHANGE], id="messages"),
        pytest.param([{"prompt": ASKED, "chosen": "Yes"}], [EXCHANGE], id="messages and a text"),
        pytest.param([{"prompt": "Is it open?", "chosen": YES}], [EXCHANGE], id="a text and messages"),
        pytest.param([{"prompt": ASKED, "completion": YES}], [EXCHANGE], id="completion"),
        pytest.param([{"rejected": ASKED + NO, "chosen": ASKED + YES}], [EXCHANGE], id="no prompt"),
        pytest.param([{"prompt": "Is it open?", "chosen": ASKED + YES}], [EXCHANGE], id="repeated text"),
        pytest.param([{"prompt": ASKED, "chosen": ASKED + YES}], [EXCHANGE], id="repeated messages"),
        pytest.param([{"conversations": ASKED, "chosen": YES[0], "rejected": NO[0]}], [EXCHANGE], id="one message"),
        pytest.param([{"prompt": "Is it", "response": "Ye", "messages": ASKED + YES}], [EXCHANGE], id="whole chat"),
        pytest.param([{"prompt": "Q: Open?", "chosen": "Q: Open? A: Yes"}], ["Q: Open? A: Yes"], id="transcript"),
        pytest.param([{"question": "Who?", "answer": "Me", "story": "Long ago. " * 9}], ["Long ago. " * 9], id="story"),
    ],
)
@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_init_drafts_a_source_with_the_whole_chat(project, rows, expected, suffix):
    project.write("rows.jsonl", rows)
    pq.write_table(pa.Table.from_pylist(rows), project.folder / "rows.parquet")
    with chdir(project.folder):
        (draft,) = draft_sources([f"rows.{suffix}"]).sources
    assert read(project, **yaml.safe_load(yaml.safe_dump(draft.settings))) == expected


def test_a_prompt_goes_through_the_models_template_and_its_faults_are_named(project):
    rows = [
        {"rules": "Say <|end|>", "earlier": '[["Hi", "Hello"]]', "task": "Add.", "text": 3},
        {"rules": None, "earlier": ["Hi"], "task": "Add.", "text": "3"},
    ]
    project.write("rows.jsonl", rows)
    settings = {"template": "tokenizer", "prompt": {"system": "rules", "history": "earlier", "user": "task"}}
    assert read(project, NO_CALL, files="rows.jsonl", chat=settings) == [
        f"[system]Say {QUOTE}<|end|><|end|>[user]Hi<|end|>[assistant]Hello<|end|>[user]Add.<|end|>[assistant]3<|end|>",
        "its field 'earlier' holds neither messages nor [question, answer] pairs",
    ]
    for prompt, message in [({}, "at least one of system"), ({"user": "tusk"}, "no record has the field 'tusk'")]:
        with pytest.raises(CorpusError, match=message):
            project.source(files="rows.jsonl", chat={"prompt": prompt}).build()


def test_an_answer_that_is_json_with_a_role_stays_an_answer(project):
    answer = '[{"role": "admin", "name": "Ann"}]'
    project.write("a/a.jsonl", [{"instruction": "List the users.", "output": answer}])
    built = project.source(text="output", chat={"prompt": {"user": "instruction"}}).build()
    assert built.texts() == [f"user: List the users.\nassistant: {answer}"]
