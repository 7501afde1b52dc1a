"""A runaway condition, chat template or archive is refused quickly, and a large honest one is not."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets_tests.readers.test_chats import rendered
from corpus_assets_tests.stages.test_markers import chat
from corpus_assets_tests.stages.test_where import ID, holds
from corpus_assets_tests.support.downloads import read, zipped


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("conditions", "where: .*(the limit is|more than|times as long|plain number|not a column)"),
        ("templates", "chat template (takes|builds|computes).*more than.*correct it"),
        ("archives", "(zip|gz): it unpacks to more than [0-9,]+ members.*max_expansion"),
    ],
    ids=["conditions", "templates", "archives"],
)
def test_runaways_are_refused_in_little_memory_and_time(tmp_path, kind, message):
    command = [sys.executable, "-m", "corpus_assets_tests.support.runaways", kind, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr[-3000:]
    for name, (refusal, seconds) in json.loads(done.stdout).items():
        assert re.search(message, refusal) and len(refusal) < 500 and seconds < 10, name


@pytest.mark.slow
def test_many_terms_and_a_long_list_are_evaluated():
    assert holds(" OR ".join(f"x = {n}" for n in range(2000)), [1999, 2000]) == [True, False]
    assert holds(f"x IN ({', '.join(str(ID + 2 * n) for n in range(9000))})", [ID + 2, ID + 3]) == [True, False]


def test_a_condition_that_builds_much_text_takes_a_few_rows_at_a_time(monkeypatch):
    monkeypatch.setattr("corpus_assets.stages.clean.evaluation._BUILT_BYTES", 3000)
    assert holds("ends_with(lpad(x, 1000, ' '), 'a')", list("abb" * 4)) == [True, False, False] * 4


def test_a_templates_limits_grow_with_the_chat():
    template = "{% set n = namespace(text='') %}{% for m in messages %}{% for other in messages[:1] %}"
    template += "{% set n.text = n.text + m.content %}{% endfor %}{% endfor %}{{ n.text }}"
    assert rendered(chat(*["x" * 100_000] * 120), template)[0] == "x" * 12_000_000


@pytest.mark.slow
def test_a_template_may_copy_a_long_chat_one_message_at_a_time():
    template = "{% set n = namespace(all=[]) %}{% for m in messages %}{% set n.all = n.all + [m] %}{% endfor %}"
    assert rendered(chat(*["Hello."] * 1500), template + "{{ n.all | length }}")[0] == "1500"


def test_a_templates_refusal_survives_the_way_from_a_worker():
    with pytest.raises(CorpusError) as refusal:
        rendered(chat("Hello."), "{{ 'x' * 20000000 }}")
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


def test_an_honest_archive_may_hold_any_number_of_small_files(project, monkeypatch):
    monkeypatch.setattr("corpus_assets.readers.content.FREE_MEMBERS", 10)
    monkeypatch.setattr("corpus_assets.readers.records.SURVEY_AFTER_MEMBERS", 100)
    project.write("a/a.zip", zipped({"b.zip": zipped({f"{n}.txt": str(n) for n in range(500)})}))
    assert len(read(project.source(separator="file")).texts) == 500
    with pytest.raises(CorpusError, match="a/a.zip.*members.*max_expansion"):
        read(project.source(separator="file", max_expansion=1))
