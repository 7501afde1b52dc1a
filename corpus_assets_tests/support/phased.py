"""A small corpus in three languages, and three phases over it."""

import random

from corpus_assets_tests.support.text import documents

PHASES = [
    {"name": "main", "tokens": 30_000, "by": "language", "alpha": 0.3, "max_repeat": 3},
    {"name": "anneal", "tokens": 4000, "where": "score_rank >= 0.7 OR source <> 'web'", "shares": {"books": 0.4}},
    {"name": "long", "where": "tokens >= 200", "max_repeat": 2},
]


def write_records(project, name, count, seed):
    draw = random.Random(seed)
    rows = [
        {
            "text": text[: draw.randrange(150, 900)],
            "language": draw.choices(["en", "de", "ta"], [7, 2, 1])[0],
            "score": draw.random(),
        }
        for text in documents(count, seed)
    ]
    project.write(name, rows)
    return rows


def phased(project, **settings):
    write_records(project, "web/a.jsonl", 300, 1), write_records(project, "books/a.jsonl", 60, 2)
    sources = [{"name": name, "files": f"{name}/*", "keep": ["language", "score"]} for name in ("web", "books")]
    common = {"corpus_steps": [{"rank": {"column": "score"}}], "split": {"validation": 2000, "test": 1000}}
    project.configure(**{"sources": sources, "phases": PHASES, **common} | settings)
    return project
