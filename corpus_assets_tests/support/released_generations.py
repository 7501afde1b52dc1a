"""A state machine that builds with every feature that cuts, joins, edits or drops text, and looks for leaks.

Its oracle knows nothing of the inputs or the recipe's effects: it reads the text that each release holds.
"""

import copy
import itertools
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from corpus_assets.errors import CorpusError
from corpus_assets_tests.support.project import Project
from corpus_assets_tests.support.text import edited, jaccard, prose, shingles

FILE = "<|file_sep|>"
CHAT = {"template": "<|im_start|>{role}\n{content}<|im_end|>"}
SPECIAL = ["<|im_start|>", "<|im_end|>", "<|repo_name|>", FILE]
CUTS = [{}, {"lines": {"min_documents": 4}}, {"substring": True}, {"lines": {"min_documents": 4}, "substring": True}]
STEPS = [None, [{"normalize": "NFKC"}], [{"min_chars": 450}], [{"max_chars": 1150}], ["pii"]]
STRIP = """
import pyarrow as pa, pyarrow.compute as pc
from corpus_assets.steps import CorpusStep

class Strip(CorpusStep):
    edits = True

    def decide(self, gathered):
        return pa.table({"nothing": [0]})

    def apply(self, batch, decision):
        return pa.table({"_row": batch["_row"], "text": pc.replace_substring_regex(batch["text"], "(?s).*@@@", "")})
"""


def words(text):
    return " ".join(text.split())


def forms(text):
    """A released text and, if it is a repository, its files."""
    return [words(form) for form in [text, *(file.partition("\n")[2] for file in text.split(FILE)[1:])]]


class ReleasedGenerations(RuleBasedStateMachine):
    """Each rule is an edit, after which the project is built. A subclass gives `tally`, and may give `check`."""

    tally: Counter
    corpus_steps = [None, ["strip:Strip"]]
    edits = st.randoms(use_true_random=True)

    def __init__(self):
        super().__init__()
        self.project = Project(Path(tempfile.mkdtemp()), None)
        self.project.write("strip.py", STRIP)
        self.files, self.bodies, self.serial = {}, [], itertools.count()
        self.ever_released, self.heldouts, self.taken_down, self.near_promised = {}, None, [], False

    def teardown(self):
        shutil.rmtree(self.project.folder)

    def check(self, built):
        """Make further checks of a release."""

    @initialize(rng=edits)
    def start(self, rng):
        self.menus = ["\n".join(prose(rng, 8) for _ in range(8)) for _ in range(3)]
        for _ in range(2):
            self.add_files(rng)
        common = {"group": {"field": "host"}, "keep": ["host"]}
        self.recipe = {
            "sources": [
                {"name": "web", "files": "web/*"} | common,
                {"name": "lines", "files": "lines/*", "join": 3} | common,
                {"name": "code", "files": "code/*", "repositories": {"path": "path"}} | common,
                {"name": "chats", "files": "chats/*", "text": "messages", "chat": CHAT} | common,
            ],
            "tokenizer": {"train": "bpe", "vocab_size": 400, "special_tokens": SPECIAL},
            "split": {"validation": 9000, "test": 3000},
            "outputs": [{"format": "documents"}, {"format": "megatron"}],
            "exclude": None,
            "budget": None,
        }
        self.change_the_recipe(rng)

    def body(self, rng):
        """A new text or, often, a copy, near copy or quotation of an earlier one."""
        if len(self.bodies) > 10 and rng.random() < 0.3:
            return self.variant(rng, rng.choice(self.bodies))
        self.bodies.append("\n".join(prose(rng, 10) + rng.choice(["", " \ufb01n"]) for _ in range(rng.randint(6, 9))))
        return self.bodies[-1]

    def variant(self, rng, text):
        return rng.choice(
            [
                text,
                text + " more",
                edited(text, 1, rng.random()),
                f"{rng.choice(self.menus)}\n{text}",
                f"{rng.choice(self.menus)}\n{text} more",
                f"{prose(rng, 90)}\n{text}",
                f"{prose(rng, 90)}@@@{text}",
            ]
        )

    def add(self, source, texts, host):
        records = []
        for text in texts:
            messages = [{"role": "user", "content": text}]
            records.append({"text": text, "messages": messages, "host": host(), "path": f"{next(self.serial)}.py"})
        names = [name for name in self.files if name.startswith(source)] or [f"{source}/first.jsonl"]
        self.files.setdefault(names[0], []).extend(records)

    def new_host(self):
        return f"h{next(self.serial)}"

    @rule(rng=edits)
    def add_files(self, rng):
        self.add("web", [f"{rng.choice(self.menus)}\n{self.body(rng)}" for _ in range(12)], self.new_host)
        self.add("web", [self.body(rng) for _ in range(6)], self.new_host)
        self.add("chats", [self.body(rng) for _ in range(4)], self.new_host)
        for source in ("lines", "code") * 3:
            self.add(
                source, [self.body(rng) for _ in range(rng.randint(2, 4))], itertools.repeat(self.new_host()).__next__
            )

    def mirror(self, rng, texts):
        source = rng.choice(["web", "web", "web", "code", "chats", "lines"])
        self.add(source, [self.variant(rng, text) for text in texts], self.new_host)

    @rule(rng=edits)
    def mirror_released_text(self, rng):
        self.mirror(
            rng,
            [
                row["text"].split(FILE)[-1]
                for row in rng.sample(list(self.heldouts.values()), min(4, len(self.heldouts)))
            ],
        )
        if self.taken_down:
            self.mirror(rng, rng.choices(self.taken_down, k=3))

    @rule(rng=edits)
    def shift_and_rename(self, rng):
        for name in rng.sample(sorted(self.files), 3):
            records = self.files.pop(name)
            place = rng.randrange(len(records))
            records.insert(place, records[place] | {"text": self.body(rng), "path": f"0{next(self.serial)}.py"})
            self.files[rng.choice([name, f"{name.partition('/')[0]}/{next(self.serial)}.jsonl"])] = records

    @rule(rng=edits)
    def change_the_recipe(self, rng):
        dedup = rng.choice([{"exact": True, "near": True}, {"exact": True, "near": True}, {"near": True}, {}])
        self.recipe |= {"dedup": dedup | rng.choice(CUTS) or None, "steps": rng.choice(STEPS)}
        self.recipe["corpus_steps"] = rng.choice(self.corpus_steps)
        rng.choice(self.recipe["sources"])["repeat"] = rng.choice([1, 1, 0.5, 2])

    @rule(rng=edits)
    def set_a_budget(self, rng):
        self.recipe["budget"] = rng.choice([None, {"tokens": int(self.tokens * 0.8)}, {"alpha": 0.5, "max_repeat": 2}])

    @rule(rng=edits, by_group=st.booleans(), delete=st.booleans())
    def take_down(self, rng, by_group, delete):
        row = self.ever_released[rng.choice(sorted(self.ever_released))]
        named = self.recipe["exclude"] = self.recipe["exclude"] or {"groups": [], "uids": []}
        named["groups" if by_group else "uids"].append(row["host"] if by_group else row["uid"])
        texts = [form for form in forms(row["text"]) if len(form) >= 200]
        self.taken_down += texts
        self.mirror(rng, texts[-1:] * 2)
        for records in self.files.values() if delete else ():
            records[:] = [record for record in records if record["host"] != row["host"]]
        self.tally["takedowns"] += 1

    @rule()
    def lose_the_cache(self):
        shutil.rmtree(self.project.folder / "out/work")

    def build(self):
        for source in self.recipe["sources"]:
            shutil.rmtree(self.project.folder / source["name"], ignore_errors=True)
        for name, records in self.files.items():
            if records:
                self.project.write(name, records)
        try:
            return self.project.build(**copy.deepcopy(self.recipe))
        except CorpusError as error:
            assert "budget" in str(error), error
            self.recipe["budget"] = None
            return self.project.build(**copy.deepcopy(self.recipe))

    @invariant()
    def nothing_leaks(self):
        built = self.build()
        self.tokens, self.near_promised = (
            built.manifest["counts"]["tokens"],
            self.near_promised or "near" in (self.recipe["dedup"] or {}),
        )
        listed = built.kept + (built.table("carried") if built.manifest["carried"] else [])
        cut_short = {row["uid"] for row in listed if row["truncated"]}
        splits = {
            split: {
                row["uid"]: row
                for file in built.folder.glob(f"documents/{split}-0*")
                for row in pq.read_table(file).to_pylist()
            }
            for split in ("train", "validation", "test")
        }
        train, held_out = splits["train"], splits["validation"] | splits["test"]
        if self.heldouts is None:
            self.heldouts = held_out
        assert all(row["text"] == self.heldouts[uid]["text"] for uid, row in held_out.items())
        assert self.taken_down or self.recipe["exclude"] or held_out.keys() == self.heldouts.keys()

        def texts(rows):
            return {
                form: shingles(form)
                for uid, row in rows.items()
                if uid not in cut_short
                for form in forms(row["text"])
                if len(form) >= 200
            }

        in_train, in_heldouts = texts(train), texts(held_out)
        assert not in_train.keys() & in_heldouts.keys(), "a heldout's text is in train"
        for one, other in itertools.product(in_train.values(), in_heldouts.values()) if self.near_promised else ():
            assert jaccard(one, other) < 0.8, "a heldout's near copy is in train"
        everything = [words(row["text"]) for row in (train | held_out).values()]
        for gone in self.taken_down:
            assert not any(gone in text for text in everything), "a text that was taken down is back"
            gone_shingles = shingles(gone)
            similar = (jaccard(gone_shingles, other) >= 0.8 for other in (in_train | in_heldouts).values())
            assert not any(similar), "a near copy of a text that was taken down is there"
        self.check(built)
        self.ever_released |= {uid: row for uid, row in (train | held_out).items() if uid not in cut_short}
        self.tally.update(generations=1, heldouts=len(held_out), train=len(train))
        self.tally.update(row["reason"] for row in built.removed)
