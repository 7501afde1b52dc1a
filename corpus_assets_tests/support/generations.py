"""A state machine that edits a project's inputs and recipe, builds it again and again, and looks for leaks.

It works out from the inputs what is related. Of a release it takes only each document's file, row and split.
"""

import copy
import itertools
import shutil
import tempfile
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.project import Project
from corpus_assets_tests.support.text import edited, jaccard, prose, shingles

CLEANINGS = [None, {"normalize": "NFKC"}, {"min_chars": 500}, {"normalize": "NFKC", "max_chars": 600}]
DEDUPS = [{"exact": True, "near": True}, {"exact": True}, None]


class Document(NamedTuple):
    group: str | None
    texts: frozenset  # as read and as cleaned
    links: frozenset  # its solution and origin
    shingles: set

    def relation(self, other):
        if self.group and self.group == other.group:
            return "group"
        if (self.texts | self.links) & (other.texts | other.links):
            return "text"
        return "near copy" if jaccard(self.shingles, other.shingles) >= 0.8 else None


class Generations(RuleBasedStateMachine):
    """Each rule is an edit, after which the project is built. A subclass gives `tally`."""

    tally: Counter
    edits = st.randoms(use_true_random=True)

    def __init__(self, builder=Project.materialize):
        super().__init__()
        self.builder = builder
        self.project = Project(Path(tempfile.mkdtemp()), None)
        self.files, self.heldouts, self.excluded, self.first = {}, {}, [], None
        self.every_record, self.serial, self.year = [], itertools.count(), 2025

    def teardown(self):
        shutil.rmtree(self.project.folder)

    @initialize(rng=edits, scope=st.sampled_from([{}, {"scope": "source"}]), ids=st.booleans())
    def start(self, rng, scope, ids):
        for _ in range(3):
            self.add_files(rng)
        own = {"id": "key"} if ids else {}
        self.recipe = {
            "sources": [
                {"name": "web", "files": "web/*", "group": {"host": "url"}} | own,
                {"name": "news", "files": "news/*", "group": {"host": "url"}},
                {"name": "code", "files": "dump/2025/**", "group": {"folder": 1} | scope} | own,
                {"name": "tasks", "files": "tasks/*", "derived_from": "raw", "solution": "solution"},
            ],
            "clean": rng.choice(CLEANINGS[:2]),
            "dedup": DEDUPS[0],
            "tokenizer": {"train": "bpe", "vocab_size": 500},
            "exclude": None,
            "split": {"validation": 5000, "test": 2000},
        }

    def record(self, rng):
        """A new text, or a copy or near copy of an earlier one. NFKC changes every tenth word."""

        def new():
            return " ".join(prose(rng, 9) + " \ufb01n" for _ in range(rng.randint(7, 12)))

        def old(share):
            return rng.choice(self.every_record)["text"] if self.every_record and rng.random() < share else new()

        text = rng.choice([str, str, lambda text: edited(text, 1, rng.random()), self.nfkc])(old(0.2))
        url = f"https://h{rng.randrange(80)}.example/"
        self.every_record.append(
            {"text": text, "url": url, "raw": old(0.6), "solution": old(0.2), "key": next(self.serial)}
        )
        return self.every_record[-1]

    @staticmethod
    def nfkc(text):
        return unicodedata.normalize("NFKC", text)

    def new_name(self, folder):
        return f"{folder}/{next(self.serial)}.jsonl"

    @rule(rng=edits)
    def add_files(self, rng):
        for folder in ("web", "news", "tasks"):
            self.files[self.new_name(folder)] = [self.record(rng) for _ in range(10)]
        for _ in range(5):
            self.files[self.new_name(f"dump/{self.year}/r{rng.randrange(16)}")] = [self.record(rng) for _ in range(2)]

    @rule(rng=edits)
    def add_relatives(self, rng):
        for record in rng.sample(self.every_record, 20):
            relative = self.record(rng)
            relative[rng.choice(["text", "raw", "solution"])] = rng.choice([record["text"], edited(record["text"], 1)])
            rng.choice(list(self.files.values())).insert(0, relative)

    @rule(rng=edits)
    def rename_files(self, rng):
        for name in rng.sample(sorted(self.files), 5):
            self.files[self.new_name(name.rpartition("/")[0])] = self.files.pop(name)

    @rule(rng=edits)
    def move_rows(self, rng):
        """Also into another source, or another repository."""
        for _ in range(15):
            origin, target = rng.sample(list(self.files.values()), 2)
            if len(origin) > 1:
                target.append(origin.pop(rng.randrange(len(origin))))

    @rule(rng=edits)
    def reorder(self, rng):
        rng.shuffle(self.recipe["sources"])
        for records in self.files.values():
            rng.shuffle(records)

    @rule(rng=edits)
    def delete(self, rng):
        for records in self.files.values():
            records[1:] = [record for record in records[1:] if rng.random() < 0.8]
        name = rng.choice(sorted(self.files))
        if sum(other[:3] == name[:3] for other in self.files) > 2:
            del self.files[name]

    @rule(rng=edits)
    def rename_source(self, rng):
        rng.choice(self.recipe["sources"])["name"] = f"source{next(self.serial)}"

    @rule(rng=edits)
    def move_the_dump(self, rng):
        old, self.year = f"dump/{self.year}", self.year + 1
        self.files = {name.replace(old, f"dump/{self.year}"): records for name, records in self.files.items()}
        self.code()["files"] = f"dump/{self.year}/**"

    @rule(glob=st.sampled_from(["dump/*/**", "dump/**", "dump/{}/*/*.jsonl", "./dump/{}/**"]))
    def reglob(self, glob):
        self.code()["files"] = glob.format(self.year)

    def code(self):
        return next(source for source in self.recipe["sources"] if "dump" in source["files"])

    @rule(clean=st.sampled_from(CLEANINGS), dedup=st.sampled_from(DEDUPS))
    def clean_again(self, clean, dedup):
        self.recipe |= {"clean": clean, "dedup": dedup}

    @rule(rng=edits)
    def exclude(self, rng):
        named = self.recipe["exclude"] or {"groups": [], "uids": []}
        uid = rng.choice(sorted(self.documents))
        self.excluded.append(self.documents[uid])
        groups = [*named["groups"], f"h{rng.randrange(80)}.example"]
        self.recipe["exclude"] = {"groups": groups, "uids": [*named["uids"], uid]}

    @rule()
    def lose_the_cache(self):
        shutil.rmtree(self.project.folder / "out/work")

    def document(self, file, row):
        file = file.removeprefix("./")
        record, folders = self.files[file][row], file.split("/")
        cleaned = self.nfkc(record["text"]) if "normalize" in (self.recipe["clean"] or {}) else record["text"]
        group = {"tasks": None, "dump": folders[-2]}.get(folders[0], record["url"].split("/")[2])
        links = [record["raw"], record["solution"]] if folders[0] == "tasks" else []
        return Document(group, frozenset([record["text"], cleaned]), frozenset(links), shingles(cleaned))

    def build(self):
        for folder in ("web", "news", "tasks", "dump"):
            shutil.rmtree(self.project.folder / folder, ignore_errors=True)
        for name, records in self.files.items():
            self.project.write(name, records)
        try:
            return self.builder(self.project, **copy.deepcopy(self.recipe))
        except CorpusError as error:
            assert str(error).startswith("files of source") and "--fresh" in str(error), error
            self.tally["refusals"] += 1
            self.code()["files"] = f"dump/{self.year}/**"
            return self.builder(self.project, **copy.deepcopy(self.recipe))

    @invariant()
    def nothing_leaks(self):
        built = self.build()
        self.documents = {row["uid"]: self.document(row["file"], row["row"]) for row in built.kept}
        carried = built.table("carried") if built.manifest["carried"] else []
        held_out = {row["uid"] for row in built.kept + carried if row["split"]}
        if self.first is None:
            self.first, self.heldouts = dict(built.ids), {uid: self.documents[uid] for uid in held_out}
        assert held_out <= self.heldouts.keys() and (self.recipe["exclude"] or held_out == self.heldouts.keys())
        assert all(built.ids[uid] == self.first[uid] for uid in held_out)

        train = [self.documents[row["uid"]] for row in built.kept if not row["split"]]
        for heldout, document in itertools.product(self.heldouts.values(), train):
            assert not heldout.relation(document), (heldout.relation(document), heldout[:3], document[:3])
        groups = (self.recipe["exclude"] or {}).get("groups", [])
        for document in train + [self.heldouts[uid] for uid in held_out]:
            assert document.group not in groups and not any(document.texts & gone.texts for gone in self.excluded)
        self.tally.update(generations=1, heldouts=len(held_out), train=len(train))
        self.tally.update(row["reason"] for row in built.removed)
