"""A plug-in folder may hold helper files, and a malformed plug-in is named in a clear error."""

import sys

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.plugins import Registry
from corpus_assets.readers import formats, registry
from corpus_assets.readers.protocol import Reader

IMPORT = "from corpus_assets.readers.protocol import Reader\n"


@pytest.fixture
def readers_with(tmp_path, monkeypatch):
    """Add modules, given as name=source, to the folder of readers, and return a fresh registry of it."""

    def add(**modules):
        for name, source in modules.items():
            (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
        monkeypatch.setattr(registry, "READERS", Registry(Reader, "format", formats.__name__))
        return registry.READERS

    yield add
    for file in tmp_path.glob("*.py"):
        sys.modules.pop(f"{formats.__name__}.{file.stem}", None)
    registry._loaded.cache_clear()


def test_helper_files_are_passed_over(readers_with):
    built_in = set(registry.readers())
    readers_with(
        cue_helpers=IMPORT + "GAP = 2\n",
        _cue_base=IMPORT + "class CueReader(Reader): ...\n",
        _cue_script="raise RuntimeError('this must not be imported')\n",
        cues=f"from {formats.__name__}._cue_base import CueReader\nclass Cues(CueReader): ...\nAlias = Cues\n",
    )
    assert set(registry.readers()) == built_in | {"cues"}
    assert registry.readers()["cues"].__name__ == "Cues"


def test_a_helper_is_not_suggested_and_asking_for_it_says_what_it_lacks(readers_with):
    readers = readers_with(cue_helpers="GAP = 2\n")
    with pytest.raises(ValueError, match="there is no format 'cue_helper'") as error:
        readers["cue_helper"]
    assert "cue_helpers" not in str(error.value)
    with pytest.raises(ValueError, match="formats.cue_helpers defines no subclass of Reader"):
        registry.format_named("cue_helpers")


def test_a_file_with_two_plugin_classes_is_named(readers_with):
    readers_with(cues=IMPORT + "class First(Reader): ...\nclass Second(Reader): ...\n")
    with pytest.raises(CorpusError, match=r"formats.cues defines several subclasses of Reader \(First, Second\)"):
        registry.readers()
