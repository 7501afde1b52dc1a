import random
import re
import textwrap
import unicodedata
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.letters import fold, folding_table, without_digits
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.stages.clean import screen_items, signatures
from corpus_assets_tests.support.text import documents

PREAMBLE = documents(1, 7, (200, 200))[0]
QUESTIONS, ANSWERS = documents(30, 8, (40, 60)), documents(30, 9, (40, 60))


def test_an_item_is_found_inside_a_page_however_it_is_laid_out(project):
    project.write("bench.jsonl", [{"q": f"{PREAMBLE} {q}", "a": [a]} for q, a in zip(QUESTIONS, ANSWERS, strict=True)])
    page = " ".join(documents(50, 1))
    planted = [
        f"{page} {PREAMBLE} {QUESTIONS[3]}\n{ANSWERS[3]} {page}",
        textwrap.indent(textwrap.fill(f"{QUESTIONS[4]} {ANSWERS[4]}", 30), "\t\t"),
        f"{page} {ANSWERS[5]}",
    ]
    innocent = [f"{PREAMBLE} {page}", " ".join(QUESTIONS[6].split()[:12] * 50), page]
    project.write("a/a.jsonl", planted + innocent)
    built = project.build(screen=[{"files": "bench.jsonl", "fields": ["q", "a"]}])
    assert built.reasons() == dict.fromkeys(range(3), "contaminated")
    assert [row["detail"].split()[0] for row in built.removed] == ["bench.jsonl:3", "bench.jsonl:4", "bench.jsonl:5"]


def test_a_trivial_field_does_not_count_alone(project):
    answer = "return sorted(x for x in xs if x > 0)"
    project.write("bench.jsonl", [{"q": QUESTIONS[0], "a": answer}])
    project.write("a/a.jsonl", [f"def positive(xs): {answer}"])
    assert not project.build(screen=[{"files": "bench.jsonl", "fields": ["q", "a"]}]).removed


@pytest.mark.parametrize(
    ("items", "message"),
    [([], "none of the 0 items"), (["too short"], "none of the 1 items"), ([{"q": PREAMBLE}], "fields found are 'q'")],
)
def test_a_screen_with_no_usable_item_is_an_error(project, items, message):
    project.write("bench.jsonl", items)
    project.write("a/a.jsonl", ["text"])
    with pytest.raises(CorpusError, match=message):
        project.build(screen=[{"files": "bench.jsonl"}])


def test_an_older_releases_heldouts_can_be_screened_for(project):
    project.write("a/a.jsonl", documents(100))
    old = project.build(split={"validation": 2000})
    new = project.build(output="second", split=None, screen=[{"files": "out/latest/provenance/heldouts.parquet"}])
    assert set(new.reasons()) == {row["row"] for row in old.kept if row["split"]} != set()


@pytest.mark.parametrize("screen", [{"files": "old/*.bin"}, {"files": "ids.jsonl", "fields": "ids"}])
def test_token_ids_cannot_be_screened_for(project, screen):
    project.write("ids.jsonl", [{"ids": list(range(99))}])
    project.write("a/a.jsonl", ["text"])
    with pytest.raises(CorpusError, match="heldouts.parquet"):
        project.build(screen=[screen])


TANK = (
    "A farmer's tank holds 900 litres. It's filled at 15 a minute, but the neighbour's goats drink 3. When is it full?"
)
EXAM = [
    {
        "question": "Which organelle makes most of the energy that a eukaryotic cell uses?",
        "choices": ["Nucleus", "Golgi"],
    },
    {"question": "Which gas do green plants give off?", "choices": ["Oxygen", "Argon", "Neon", "Methane"]},
    {"question": "What is the value of x in the equation 3x + 14 = 29?", "choices": ["5", "7", "9", "11"]},
    {"question": "Ann lent Beth a ladder because _ had a gutter to clear.", "choices": ["Ann", "Beth"]},
    {"question": TANK, "choices": []},
    {"question": "Почему зимой в северных городах солнце садится так рано, а летом так поздно?", "choices": ["Ось"]},
    {"question": "为什么在北方的城市里冬天的太阳落山那么早而夏天那么晚？", "choices": ["地轴倾斜"]},
    {"question": "2 + 2?", "choices": ["3", "4"]},
]
LEAKS = [
    (0, "WHICH ORGANELLE MAKES MOST OF THE ENERGY THAT A EUKARYOTIC CELL USES"),
    (1, "Q7. Which gas do green plants give off?\n(A) Oxygen\n(B) Argon\n(C) Neon\n(D) Methane"),
    (1, "Which gas do green plants give off? 1. Oxygen 2. Argon 3. Neon 4. Methane"),
    (1, "Which gas do green plants give off? a) Neon b) Methane c) Argon d) Oxygen"),
    (1, "Which gas do green plants give off?\n**Answer:** oxygen"),
    (1, "Which gas do green plants give off? We all know: oxygen."),
    (2, "What is the value of x in the equation 3x+14=29?\nA. 5\nB. 7\nC. 9\nD. 11"),
    (3, "Ann lent Beth a ladder because Beth had a gutter to clear."),
    (4, TANK.replace("'", "’").replace("fi", "ﬁ").replace(" ", "\u00a0")),
    (4, re.sub(r"[^\w ]", "", TANK.lower())),
    (4, re.sub(r"[^\w ]", " ", TANK.upper())),
    (4, TANK.replace("900", "1,250.5").replace("15", "8").replace("minute", "min-\nute")),
    (5, EXAM[5]["question"].upper().replace(",", "")),
    (6, EXAM[6]["question"].replace("里", "里，\n")),
]
HONEST = [
    "Which gas do green plants give off? People have long wondered.",
    "What is the value of x in the equation 2x + 1 = 9? 4",
    "Which gas do green plants give off? People have long wondered about it, and about oxygen.",
    "2 + 2? 3 4",
]


def contamination(built):
    rows = {row["uid"]: row["row"] for row in [*built.kept, *built.removed]}
    table = pq.read_table(built.folder / "provenance/contamination.parquet").to_pylist()
    return [(rows[match["uid"]], match["benchmark"], match["item"]) for match in table]


@pytest.mark.parametrize("shape", ["list", "columns of labels", "labelled rows"])
def test_an_item_is_found_in_each_form_in_which_it_leaks(project, shape):
    shaped = {
        "list": lambda texts: texts,
        "columns of labels": lambda texts: {"text": texts, "label": list("ABCD")},
        "labelled rows": lambda texts: [{"text": text, "label": "A"} for text in texts],
    }[shape]
    project.write("exam.jsonl", [item | {"choices": shaped(item["choices"])} for item in EXAM])
    texts = [text for _, text in LEAKS] + HONEST
    project.write("a/a.jsonl", [f"{PREAMBLE}\n{text}\n{ANSWERS[0]}" for text in texts])
    built = project.build(screen=[{"name": "exam", "files": "exam.jsonl", "fields": ["question", "choices"]}])
    assert contamination(built) == [(row, "exam", item) for row, (item, _) in enumerate(LEAKS)]
    assert built.reasons() == dict.fromkeys(range(len(LEAKS)), "contaminated")
    assert f"| exam | remove | 8 | 7 | {len(LEAKS)} | 1 | verbatim: 7 of 7;" in (built.folder / "README.md").read_text()
    # The short equation is another question once its numbers change, and the self-test says so.
    assert built.manifest["screens"][0]["self_test"]["numbers changed"] == {"planted": 2, "found": 1}


def test_every_match_is_listed_and_a_reporting_screen_removes_nothing(project):
    project.write("hard/0.jsonl", QUESTIONS[:2])
    project.write("hard/1.jsonl", QUESTIONS[2:4])
    project.write("soft.jsonl", [QUESTIONS[0], QUESTIONS[9]])
    project.write("a/a.jsonl", [f"{QUESTIONS[3]} {QUESTIONS[0]}", PREAMBLE, QUESTIONS[9]])
    built = project.build(screen=[{"files": "soft.jsonl", "action": "report"}, {"name": "hard", "files": "hard/*"}])
    assert contamination(built) == [(0, "soft.jsonl", 0), (0, "hard", 0), (0, "hard", 3), (2, "soft.jsonl", 1)]
    assert [(row["row"], row["detail"]) for row in built.removed] == [(0, "hard/0.jsonl:0 (100% covered)")]
    assert [(screen["items_hit"], screen["documents"]) for screen in built.manifest["screens"]] == [(2, 2), (2, 1)]
    assert "Too short to look for" in (built.folder / "report.html").read_text()
    card = (built.folder / "README.md").read_text()
    assert "in soft.jsonl, but matches were only reported and not removed.\n" in card and "hard/1.jsonl.\n" in card


def test_a_question_that_many_items_share_does_not_count_alone(project):
    stock = "Which of the following statements about the passage above is most accurate?"
    project.write("bench.jsonl", [{"q": stock, "a": [answer]} for answer in ANSWERS])
    project.write("a/a.jsonl", [f"{stock} {PREAMBLE}", f"{stock} {ANSWERS[2]}"])
    assert project.build(screen=[{"files": "bench.jsonl", "fields": ["q", "a"]}]).reasons() == {1: "contaminated"}


def test_a_short_question_is_found_with_its_answer_after_a_lead_in(project):
    items = [("What is the capital of Australia?", "Canberra"), ("What dries wet shoes?", "Crumpled papers")]
    items += [("Which of the following is true?", answer) for answer in ("One", "Two", "Six", "Ten", "All")]
    project.write("bench.jsonl", [{"q": question, "a": [answer]} for question, answer in items])
    leaks = [
        "What is the capital of Australia? It has to be (B) Canberra.",
        "What dries wet shoes?\nSolution: crumpled papers",
        "What dries wet shoes? The correct answer is crumpled papers.",
    ]
    honest = ["What is the capital of Australia? Few people know.", "Which of the following is true of a balloon?"]
    project.write("a/a.jsonl", leaks + honest)
    built = project.build(screen=[{"files": "bench.jsonl", "fields": ["q", "a"]}])
    assert built.reasons() == dict.fromkeys(range(len(leaks)), "contaminated")


def test_a_table_of_numbers_is_found_by_its_numbers(project):
    tables = [" ".join(str(step * number % 977) for number in range(200)) for step in (31, 57)]
    project.write("bench.jsonl", tables[:1])
    project.write("a/a.jsonl", tables)
    assert project.build(screen=[{"files": "bench.jsonl"}]).reasons() == {0: "contaminated"}


def test_batch_sizes_change_nothing(project, monkeypatch):
    project.write("exam.jsonl", EXAM * 20)
    project.write("a/a.jsonl", [text for _, text in LEAKS] + [TANK[:50], TANK[50:]])
    screen = [{"files": "exam.jsonl", "fields": ["question", "choices"], "action": "report"}]
    first = project.build(screen=screen)
    monkeypatch.setattr(screen_items, "_BATCH_BYTES", 500)
    monkeypatch.setattr(signatures, "LEXED_BYTES", 100)
    second = project.build(output="second", screen=screen)
    assert contamination(first) == contamination(second) != []
    assert first.manifest["screens"] == second.manifest["screens"]


def test_folding_agrees_with_a_slow_reference():
    rng = random.Random(1)
    texts = ["".join(rng.choices("abcXYZ 019_'’\n.éÉﬁß½Ａ😀\u0301", k=rng.randrange(300))) for _ in range(200)]
    expected = [re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", text).casefold()) for text in texts]
    folded = fold(Ragged.from_texts(texts), folding_table())
    assert folded.strings().to_pylist() == expected
    assert without_digits(folded).strings().to_pylist() == [re.sub(r"\d", "", text) for text in expected]


def test_the_example_suite_reads_each_benchmarks_fields(project):
    """The rows are made up, in the shapes that the benchmarks are published in."""
    question, short, long = QUESTIONS[0], ["red", "green"], ANSWERS[:2]
    shapes = {
        "mmlu": {"question": question, "subject": "law", "choices": short, "answer": 1},
        "arc": {"question": question, "choices": {"text": short, "label": ["A", "B"]}, "answerKey": "A"},
        "hellaswag": {"ctx": question, "endings": long, "label": "0"},
        "piqa": {"goal": question, "sol1": long[0], "sol2": long[1]},
        "winogrande": {"sentence": f"{question} _ did.", "option1": "Ann", "option2": "Beth", "answer": "1"},
        "gsm8k": {"question": question, "answer": long[0]},
        "math": {"problem": question, "solution": long[0]},
        "humaneval": {"prompt": question, "canonical_solution": long[0]},
        "mbpp": {"text": question, "code": long[0], "test_list": short},
    }
    screens = yaml.safe_load((Path(__file__).parents[2] / "examples/recipes/decontaminated.yaml").read_text())["screen"]
    for screen in screens:
        screen["files"] = f"{screen['name']}.parquet"
        pq.write_table(pa.Table.from_pylist([shapes[screen["name"]]]), project.folder / screen["files"])
    project.write("a/a.jsonl", [question, PREAMBLE])
    assert contamination(project.build(screen=screens)) == [(0, name, 0) for name in shapes]
