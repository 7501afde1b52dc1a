"""Builds seeded random columns, strata and phases, and checks the written files against a plain reference."""

import random
import re

import pytest

from corpus_assets.stages.mix.shortfall import Shortfall
from corpus_assets_tests.support.mix_reference import check_plan, copies_in, strata_of
from corpus_assets_tests.support.project import ORDINARY, TINY

WHERE = {
    None: lambda document: True,
    "score >= 0.5": lambda document: document["score"] >= 0.5,
    "score >= 0.8 OR source = 'b'": lambda document: document["score"] >= 0.8 or document["source"] == "b",
    "tokens > 40 AND grade <> 2": lambda document: document["tokens"] > 40 and document["grade"] != 2,
}
REPEATS = {
    1: lambda document: 1,
    2: lambda document: 2,
    "CASE WHEN grade = 1 THEN 3 ELSE 1 END": lambda document: 3 if document["grade"] == 1 else 1,
}


def random_division(draw, admitted, columns):
    by, *others = draw.sample(columns, len(columns))
    values = sorted({document[by] for document in admitted} - {None})
    division = {"by": by} | ({"alpha": draw.choice([0, 0.3, 0.7])} if draw.random() < 0.4 else {})
    named = draw.sample(values, draw.randrange(max(len(values), 1)))
    if named:
        division["shares"] = {value: round(draw.uniform(0.3, 0.9) / len(values), 3) for value in named}
        if others and draw.random() < 0.4:
            inner = random_division(draw, [document for document in admitted if document[by] == named[0]], others[:1])
            division["shares"][named[0]] = inner | {"share": division["shares"][named[0]]}
    return division


def random_phase(draw, name, documents):
    where = draw.choice(list(WHERE))
    admitted = list(filter(WHERE[where], documents))
    phase = {"name": name, "max_repeat": draw.choice([1, 2, 4])} | ({"where": where} if where else {})
    if draw.random() < 0.15:
        return phase | {"max_repeat": 8}
    phase |= random_division(draw, admitted, ["source", "language", "grade"])
    most = min(
        sum(m["tokens"] * m["repeat"] for m in members) / share for _, share, members, _ in strata_of(phase, admitted)
    )
    return phase | {"tokens": round(most * phase["max_repeat"] * draw.uniform(0.1, 0.8))}


@pytest.mark.parametrize("seed", range(12))
def test_the_files_of_random_phases_are_those_of_the_reference_plan(project, seed):
    draw, documents, sources = random.Random(seed), {}, []
    for source in "ab":
        repeat, rows = draw.choice([1, *REPEATS]), []
        for row in range(draw.randrange(150, 400)):
            ids = [draw.randrange(1, 999) for _ in range(round(draw.lognormvariate(3.3, 0.7)) + 3)]
            language = draw.choices(["en", "de", "ta", None], [12, 5, 2, 2])[0]
            rows.append({"ids": ids, "language": language, "grade": draw.randrange(3), "score": draw.random()})
            documents[source, row] = rows[-1] | {
                "source": source,
                "tokens": len(ids) + 1,
                "repeat": REPEATS[repeat](rows[-1]),
            }
        project.write(f"{source}.jsonl", rows)
        sources.append({"name": source, "files": f"{source}.jsonl", "token_ids": "ids", "eos_id": 0, "repeat": repeat})
    phases = [random_phase(draw, f"p{number}", list(documents.values())) for number in range(draw.randrange(1, 4))]
    split = {"validation": 600} if seed % 2 else None
    project.configure(sources=sources, tokenizer=None, split=split, outputs=[{"format": "megatron", "shards": 2}])
    for _ in range(2 * len(phases)):
        try:
            built = project.build(phases=phases, sizes=TINY if seed % 3 else ORDINARY)
            break
        except Shortfall as error:  # its advice must work
            short = next(phase for phase in phases if str(error).startswith(f"phase {phase['name']}:"))
            most = re.search(r"lower tokens to ([\d,]+)", str(error))
            short |= {"tokens": int(most[1].replace(",", ""))} if most else {"max_repeat": 8}
    rows = [row for row in built.kept + built.removed if not row.get("split")]
    train = [documents["ab"[row["source"]], row["row"]] | {"uid": row["uid"]} for row in rows]
    written = {phase["name"]: copies_in(built.folder / "phases" / phase["name"]) for phase in phases}
    check_plan(train, [phase | {"admits": WHERE[phase.get("where")]} for phase in phases], written)
    listed = {(row["phase"], row["uid"]): row["copies"] for row in built.table("phases")}
    assert listed == {(name, uid): len(lengths) for name in written for uid, lengths in written[name].items()}
