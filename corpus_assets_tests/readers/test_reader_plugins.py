"""A new format is one file: the guide's example, put among the readers, works everywhere."""

import gzip
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pytest
import yaml

from corpus_assets.commands.init.recipe_draft import draft_recipe
from corpus_assets.errors import CorpusError
from corpus_assets.plugins import Registry
from corpus_assets.readers import formats, registry
from corpus_assets.readers.protocol import Reader

EXAMPLE = Path(__file__).parents[2] / "examples/plugins/readers/srt.py"
SUBTITLES = (
    "1\r\n00:00:01,000 --> 00:00:02,000\r\nHello there.\r\n\r\n2\r\n00:00:03,000 --> 00:00:04,000\r\nGoodbye.\r\n"
)


@pytest.fixture
def srt(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("formats")
    shutil.copy(EXAMPLE, folder)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(folder)])
    monkeypatch.setattr(registry, "READERS", Registry(Reader, "format", formats.__name__))
    yield registry.readers()["srt"]
    sys.modules.pop(f"{formats.__name__}.srt", None)


def test_the_example_reader_has_its_suffix_its_key_and_its_version(project, srt, monkeypatch):
    project.write("a/film.srt.gz", gzip.compress(SUBTITLES.encode()))
    assert project.materialize().texts() == ["Hello there.\nGoodbye."]
    assert project.source(between_cues=" ").materialize().texts() == ["Hello there. Goodbye."]
    assert project.materialize().processed("cleaned_text") == 0
    monkeypatch.setattr(srt, "version", 2)
    assert project.materialize().processed("cleaned_text") == 1
    with pytest.raises(CorpusError, match="did you mean between_cues"):
        project.source(between_cue=" ")
    with chdir(project.folder):
        drafted = yaml.safe_load(draft_recipe(["a"], Path()).text)
    assert drafted["sources"] == [{"name": "film", "files": "a/film.srt.gz", "text": "text"}]


def test_readers_keys_are_checked_and_recorded_as_the_sources_own(project):
    given = {"name": "a", "files": ["a/*"], "format": "ndjson", "delimiter": 1, "quoted": "no", "records": None}
    recorded = {"name": "a", "files": ["a/*"], "format": "json", "delimiter": "1", "quoted": False}
    assert project.configure(sources=[given]).settings()["sources"] == [recorded]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"delimiter": ";;"}, r"sources\[0\].delimiter: "),
        ({"format": "parket"}, "did you mean parquet"),
        ({"format": "flat", "eos_id": 0}, "format flat: give dtype"),
        ({"dtype": "uint16"}, "dtype applies to token sources only"),
        ({"txet": "body"}, "did you mean text"),
    ],
)
def test_a_source_with_one_mistake_gets_one_message(project, keys, message):
    with pytest.raises(CorpusError, match=message) as raised:
        project.source(**keys)
    assert str(raised.value).count("sources") == 1 + message.count("sources only") and "Tuple" not in str(raised.value)
