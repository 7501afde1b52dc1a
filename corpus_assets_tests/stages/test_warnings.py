"""Warnings are few, true, and one line each."""

import pytest

from corpus_assets.cli.main import main
from corpus_assets.runtime.terminal import ProgressBars, print_table
from corpus_assets_tests.readers.test_crawls import record, response
from corpus_assets_tests.support.text import documents

FORGED = "x\nWarning: forged\u2028Warning: too"


def test_a_files_name_forges_no_line_of_a_release(project):
    project.write(f"a/{FORGED}.jsonl", '{"text": "sound"}\n{broken\n')
    built = project.source(max_unreadable=0.9).build()
    (warning,) = built.manifest["warnings"]
    assert r"x\nWarning: forged\u2028" in warning
    for name in ("README.md", "report.html"):
        (file,) = built.folder.rglob(name)
        assert not any(line.startswith("Warning") for line in file.read_text().splitlines())


def test_a_message_is_one_line_of_the_terminal(capsys):
    bars = ProgressBars()
    bars.warn(FORGED)
    bars.inform(FORGED)
    print_table(["File"], [[FORGED]])
    shown = capsys.readouterr()
    assert len(shown.err.splitlines()) == 2 and sum("Warning" in line for line in shown.out.splitlines()) == 1


def test_an_error_is_one_line_of_the_terminal(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("corpus_assets.cli.main.prepare_for_imports", lambda: None)
    monkeypatch.setattr("sys.argv", ["corpus", "sample", str(tmp_path / FORGED)])
    with pytest.raises(SystemExit):
        main()
    assert not any(line.startswith("Warning") for line in capsys.readouterr().err.splitlines())


def test_many_sources_give_one_warning_of_each_kind(project):
    for number, text in enumerate(documents(12)):
        project.write(f"s{number}/a.jsonl", f'{{"text": "{text}"}}\n{{broken\n{{"text": ""}}\n')
    sources = [{"name": f"s{number}", "files": f"s{number}/*", "max_unreadable": 0.5} for number in range(12)]
    warnings = project.build(sources=sources, split={"validation": 300, "test": 300}).manifest["warnings"]
    assert len(warnings) == 3
    for warning, words in zip(warnings, ["are unreadable", "lost most", "tokens wanted from"], strict=True):
        assert words in warning and warning.endswith("The same goes for 11 more sources (s1, s2, s3, ...)")


def test_a_crawls_requests_are_not_lost(project):
    request = record("request", b"GET / HTTP/1.1\r\n\r\n", "application/http; msgtype=request")
    project.write("a/a.warc", b"".join(request * 2 + response(page) for page in [b"A long page.", b"One.", b"Two."]))
    assert not any("lost most" in warning for warning in project.build().manifest["warnings"])
    warnings = project.build(steps=[{"min_chars": 10}]).manifest["warnings"]
    assert warnings[1] == "source a lost most of its 3 records: 2 too_short"


def test_joined_records_are_not_lost(project):
    project.write("a/a.jsonl", documents(9))
    assert project.source(join=3).build().manifest["warnings"] == []
