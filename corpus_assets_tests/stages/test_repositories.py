"""A source's `repositories`, against documents that are put together and encoded here."""

import io
import random
import tarfile
from collections import defaultdict

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from tokenizers import Tokenizer

from corpus_assets.cli.main import corpus
from corpus_assets.errors import CorpusError
from corpus_assets.tokenizer.spellings import QUOTE
from corpus_assets_tests.support.damage import damaged, first, problems, rows
from corpus_assets_tests.support.explorer import exploring
from corpus_assets_tests.support.project import TINY
from corpus_assets_tests.support.text import documents

NAME, FILE = MARKERS = ["<|repo_name|>", "<|file_sep|>"]
FIM = ["<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>"]
SOURCE = {"group": {"field": "repo"}, "repositories": {"path": "path"}}


@pytest.fixture
def project(project, tokenizer_file):
    """As in Qwen2.5-Coder, the markers are added tokens that only the recipe makes special."""
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.add_tokens([*MARKERS, *FIM])
    tokenizer.save(str(project.folder / "tokenizer.json"))
    project.configure(tokenizer={"load": "tokenizer.json", "special_tokens": [*MARKERS, *FIM]})
    return project.source(**SOURCE)


def files_of(repositories, each=4, seed=0, words=(40, 50)):
    texts = documents(repositories * each, seed, words=words)
    files = [{"repo": f"o/r{n // each}", "path": f"src/{n * 7 % 11}é.py", "text": text} for n, text in enumerate(texts)]
    return random.Random(seed).sample(files, len(files))


def spread(project, files, count=3):
    for number in range(count):
        project.write(f"a/{number}.jsonl", files[number::count])


def expected(built, files, max_bytes=10**6):
    """The ids of every document, sorted."""
    marker, found = built.tokenizer.token_to_id, defaultdict(list)
    for file in sorted(files, key=lambda file: file["path"].encode()):
        own, size = found[file["repo"]], len((file["path"] + file["text"]).encode())
        if not own or own[-1][0] + size > max_bytes:
            own.append([0, marker(NAME), *built.tokenizer.encode(file["repo"]).ids])
        own[-1][0] += size
        own[-1] += [marker(FILE), *built.tokenizer.encode(f"{file['path']}\n{file['text']}").ids]
    return sorted([*ids[1:], 0] for own in found.values() for ids in own)


def run(*arguments):
    return CliRunner().invoke(corpus, list(map(str, arguments)), catch_exceptions=False).output


def test_surviving_files_are_joined_in_the_order_of_their_paths(project):
    files = files_of(12)
    files += [
        {"repo": f"o/{FILE}", "path": f"{NAME}<|", "text": f"{FILE} {QUOTE}{NAME}<|endoftext|>{FIM[0]} <|file_"},
        {"repo": "o/r0", "path": "large", "text": documents(1, 1, words=(400, 400))[0]},
    ]
    spread(project, files)
    copies = [files[0] | {"repo": "fork"}, files[1] | {"path": "near", "text": files[1]["text"] + " x"}]
    project.write("a/z.jsonl", [*copies, {"repo": "o/r1", "path": "blank", "text": " "}])
    project.source(**SOURCE | {"repositories": {"path": "path", "max_bytes": 900}})
    built = project.build(dedup={"exact": True, "near": True}, sizes=TINY)
    assert sorted(built.ids.values()) == expected(built, files, 900) and 13 < len(built.ids) < 40
    assert built.reasons("a/z.jsonl") == {0: "exact_duplicate", 1: "near_duplicate", 2: "empty"}
    assert built.manifest["framing"]["markers"] == {"a": list(map(built.tokenizer.token_to_id, MARKERS))}
    assert not built.manifest["warnings"] and "joined by repository" in (built.folder / "README.md").read_text()
    texts = dict(zip((row["uid"] for row in built.kept), built.texts(), strict=True))
    joined = [row for row in built.removed if row["reason"] == "joined"]
    assert len(joined) + len(built.kept) == len(files)
    for row in joined:
        file = files[int(row["file"][2]) + 3 * row["row"]]
        assert f"{FILE}{row['detail']}\n{file['text']}" in texts[row["kept_uid"]]

    assert project.build(fresh=True, output="again", partitions=1).sums == built.sums
    spread(project, files[::-1])
    assert sorted(project.build().ids.values()) == sorted(built.ids.values())

    for uid in (None, 7):
        damage = rows(lambda records, uid=uid: first(records, reason="joined").update(kept_uid=uid))
        assert "names no kept document" in str(
            problems(damaged(built.folder, "provenance/removed.parquet", damage), "accounting")
        )


def test_fim_rearranges_each_file_as_it_would_alone(project):
    project.write("a/a.jsonl", files := files_of(5))
    alone = project.source().build(steps=["fim"])
    ids = {files[row["row"]]["text"]: alone.ids[row["uid"]][:-1] for row in alone.kept}
    built = project.source(**SOURCE).build()
    marker, encode = built.tokenizer.token_to_id, lambda text: built.tokenizer.encode(text).ids
    wanted, cut = {}, 0
    for file in sorted(files, key=lambda file: file["path"]):
        own, heading = wanted.setdefault(file["repo"], [marker(NAME), *encode(file["repo"])]), file["path"] + "\n"
        is_cut = ids[file["text"]][0] == marker(FIM[0])
        own += [marker(FILE), *(encode(heading) + ids[file["text"]] if is_cut else encode(heading + file["text"]))]
        cut += is_cut
    assert sorted(built.ids.values()) == sorted([*own, 0] for own in wanted.values()) and 3 < cut < 17


def test_folders_and_archives_need_no_field_and_no_tokenizer(project):
    for name in ("a/one/z.py", "a/one/a/b.py", "a/a/a/c.py"):
        project.write(name, name.upper())
    with tarfile.open(project.folder / "a/more.tar", "w") as archive:
        for name in ("two/y/x.py", "two/x.py"):
            member = tarfile.TarInfo(name)
            member.size = len(name)
            archive.addfile(member, io.BytesIO(name.upper().encode()))
    project.source(files="a/**/*", separator="file", group={"folder": 1}, repositories={"tokens": ["<r>", "<f>"]})
    project.configure(tokenizer=None, outputs=[{"format": "documents"}])

    def texts():
        return sorted(pq.read_table(project.build().folder / "documents")["text"].to_pylist())

    assert texts() == [
        "<r>a<f>a/c.py\nA/A/A/C.PY",
        "<r>one<f>a/b.py\nA/ONE/A/B.PY<f>z.py\nA/ONE/Z.PY",
        "<r>two<f>x.py\nTWO/X.PY<f>y/x.py\nTWO/Y/X.PY",
    ]
    (project.folder / "a/a/a/c.py").rename(project.folder / "a/a/a/d.py")
    assert texts()[0] == "<r>a<f>a/d.py\nA/A/A/C.PY"


@pytest.mark.slow
def test_cuts_come_first_and_the_budget_takes_whole_documents(project):
    files = files_of(10)
    notice = "Licensed under the terms that every file here repeats.\n"
    spread(project, [file | {"text": notice + file["text"]} for file in files])
    project.write("a/z.jsonl", [{"repo": "o/r0", "path": "LICENSE", "text": notice}])
    built = project.build(dedup={"lines": {"min_documents": 5}})
    assert sorted(built.ids.values()) == expected(built, files) and built.reasons("a/z.jsonl") == {0: "repeated_lines"}
    assert built.manifest["line_bytes_cut"] == 41 * len(notice)
    half = project.build(budget={"tokens": built.manifest["counts"]["tokens"] // 2})
    left = 10 - len(half.kept)
    assert half.manifest["counts"]["removed"] == {"joined": 30 - 3 * left, "repeated_lines": 1, "over_budget": 4 * left}


def held_out(project, test=0):
    """A release with one repository in validation, that repository's files by path, and the other files."""
    project.write("a/a.jsonl", files := files_of(8))
    built = project.build(dedup={"exact": True, "near": True}, split={"validation": 700, "test": test})
    (name,) = {files[row["row"]]["repo"] for row in built.kept if row["split"] == 1}
    held = sorted((file for file in files if file["repo"] == name), key=lambda file: file["path"])
    return built, held, [file for file in files if file["repo"] != name]


@pytest.mark.slow
def test_joined_heldouts_stay_and_keep_the_relatives_of_each_file_out_of_train(project):
    before, held, others = held_out(project)
    forks = [file | {"repo": "fork", "text": file["text"] + " x"} for file in held]
    project.write(
        "a/b.jsonl", [*forks, held[0] | {"path": "0", "text": "new"}, new := others[0] | {"path": "0", "text": "n"}]
    )
    for step in ("files are added", "the records vanish", "the key is removed"):
        if step == "the records vanish":
            project.write("a/a.jsonl", others)
        built = project.source(**{"group": SOURCE["group"]} if "key" in step else SOURCE).build(sizes=TINY)
        assert built.files("validation/") == before.files("validation/") != {}
        assert built.reasons("a/b.jsonl") == dict.fromkeys(range(5), "heldout_relative")
        if step == "files are added":
            assert sorted(built.ids.values()) == expected(built, [*held, *others, new])
            uid = first(before.kept, split=1)["uid"]
            paths = sorted(
                row["detail"] for row in built.removed if row["reason"] == "joined" and row["kept_uid"] == uid
            )
            assert paths == [file["path"] for file in held[1:]]
    assert built.manifest["carried"] == 1 and len(built.kept) == len(others) + 1
    with pytest.raises(CorpusError, match="markers of source a.*--fresh"):
        project.build(tokenizer={"load": "tokenizer.json"})


@pytest.mark.slow
def test_joined_heldouts_as_a_screen_catch_each_of_their_files(project):
    project.write("a/a.jsonl", files_of(8))
    project.source(**SOURCE | {"repositories": {"path": "path", "tokens": FIM[:2]}})
    heldouts = project.build(split={"validation": 700, "test": 0}).folder / "provenance/heldouts.parquet"
    built = project.build(output="later", split=None, screen=[{"files": str(heldouts)}])
    assert built.manifest["counts"]["removed"] == {"contaminated": 4, "joined": 21}


@pytest.mark.slow
def test_a_takedown_takes_a_documents_files_and_a_files_frozen_document(project):
    before, held, others = held_out(project, test=700)
    heldout, train, moved, other = first(before.kept, split=1), *[row for row in before.kept if not row["split"]][:3]
    files = files_of(8)
    inner, alone = (first(before.removed, kept_uid=row["uid"]) for row in (heldout, other))
    gone = [file for file in files if file["repo"] in (files[train["row"]]["repo"], files[moved["row"]]["repo"])]
    edited = files[first(before.removed, kept_uid=moved["uid"])["row"]]
    project.write("a/a.jsonl", [file | {"text": "edited"} if file == edited else file for file in files])
    project.write("a/b.jsonl", [file | {"repo": "fork"} for file in gone if file != edited])
    project.configure(exclude={"uids": [row["uid"] for row in (train, moved, inner, alone)]})
    wanted = [file for file in others if file not in [*gone, files[alone["row"]]]]
    for more in ([], [{"repo": "new", "path": "p", "text": "later"}]):
        project.write("a/c.jsonl", more)
        built = project.build()
        assert sorted(built.ids.values()) == expected(built, wanted + more)
        assert sorted(built.reasons("a/a.jsonl")[files.index(file)] for file in held) == [
            "excluded",
            *["heldout_relative"] * 3,
        ]
        assert [bool(row["text"]) for row in built.table("heldouts")].count(True) == 4
        assert built.files("test/") == before.files("test/") != {} == built.files("validation/")
        assert built.manifest["changes"].get("heldouts_excluded", 0) == (not more)
    assert "only those files are removed" in str(project.build(fresh=True).manifest["warnings"])


@pytest.mark.slow
def test_a_takedown_finds_a_joined_file_whose_input_was_renamed(project):
    file = project.write("a/a.jsonl", files := files_of(2))
    named = project.build().removed[0]
    del files[named["row"]]
    for name in ("b.jsonl", "c.jsonl"):
        file = file.rename(file.with_name(name))
        built = project.build(exclude={"uids": [named["uid"]]})
        assert sorted(built.ids.values()) == expected(built, files) and not built.manifest["warnings"]


@pytest.mark.slow
def test_the_tools_lead_from_a_file_to_its_document(project):
    project.write("a/a.jsonl", [{"repo": "r", "path": path, "text": f"text of {path}"} for path in "cab"])
    built = project.build()
    document, file = built.kept[0]["uid"], built.removed[0]["uid"]
    story = run("explain", built.folder, file)
    assert "joined to its repository's document, as c" in story and f"{NAME}r{FILE}a" in story and "twin" not in story
    assert "2 more of its repository's files: b, c" in run("explain", built.folder, document)
    assert "text of c" in (shown := run("sample", project.file, "--uid", file)) and str(document) in shown
    with exploring(project.file) as site:
        assert str(document) in site.texts(f"documents/{file}", "#story a") and not site.texts(
            f"documents/{file}", "#twin"
        )
        assert site.texts(f"documents/{document}", "#edits h3") == ["joining its repository"]


def test_a_file_needs_a_repository_and_a_path_and_equal_paths_are_reported(project):
    odd = [{"path": None}, {"path": "a\nb"}, {"repo": " "}, {"text": "one"}, {"text": "two"}]
    project.write("a/a.jsonl", [{"repo": "r", "path": "p", "text": "t"} | own for own in odd])
    with pytest.raises(CorpusError, match="row 0: its field 'path', the path in its repository, is missing"):
        project.build()
    built = project.source(**SOURCE, max_unreadable=1).build()
    assert [row["detail"].rpartition(" ")[2] for row in built.removed[:3]] == ["blank", "break", "repository"]
    assert "1 files have the path of another" in str(built.manifest["warnings"])
    project.write("a/a.jsonl", [{"repo": "r", "path": "p", "text": text} for text in ("two", "one")])
    assert project.build().texts() == built.texts() and built.texts()[0].count(f"{FILE}p\n") == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"group": None}, "the group names each repository"),
        ({"repositories": True}, "name the field that has each file's path"),
        ({"repositories": True, "group": {"folder": 1}}, "a.jsonl holds records"),
        ({"repositories": {"path": "name"}, "max_unreadable": 1}, "field 'name'"),
        ({"repositories": {"path": "path", "tokens": ["<r>", FILE]}}, "no control token <r>; list both"),
        ({"repositories": {"path": "path", "tokens": [FILE, FILE]}}, "contains the other"),
        ({"join": 2}, "cannot go with join"),
    ],
)
def test_mistakes(project, source, message):
    project.write("a/a.jsonl", files_of(1))
    with pytest.raises(CorpusError, match=message):
        project.source(**SOURCE | source).build()
