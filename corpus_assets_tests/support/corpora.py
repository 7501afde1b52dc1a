"""A small corpus with every kind of relation."""

import random

from corpus_assets_tests.support.text import documents, edited


def related_sources(project, seed=0, count=240):
    """Web pages by host, code by repository, and exercises derived from the code; with exact and near copies."""
    rng = random.Random(seed)
    pages, code = documents(count, seed + 1), documents(count, seed + 2)
    for texts in (pages, code):
        for number in range(count // 12):
            original = rng.choice(pages[: count // 2] + code[: count // 2])
            texts[-1 - number] = original.replace(" ", "\n ") if number % 2 else edited(original, 1, number)
    solutions = documents(count // 3, seed + 3, (45, 60))
    tasks = documents(count // 2, seed + 4, (30, 60))
    rows = {
        "web": [{"text": text, "url": f"https://h{rng.randrange(count)}.example/{n}"} for n, text in enumerate(pages)],
        "code": [{"text": text, "repo": f"r{rng.randrange(count)}"} for text in code],
        "tasks": [{"text": task, "solution": rng.choice(solutions), "raw": rng.choice(code)} for task in tasks],
    }
    for name, own in rows.items():
        for part in range(3):
            project.write(f"{name}/{part}.jsonl", own[part::3])
    project.configure(
        sources=[
            {"name": "web", "files": "web/*.jsonl", "group": {"host": "url"}},
            {"name": "code", "files": "code/*.jsonl", "group": {"field": "repo"}},
            {
                "name": "tasks",
                "files": "tasks/*.jsonl",
                "solution": "solution",
                "derived_from": "raw",
                "group": {"digest": "raw"},
            },
        ],
        dedup={"exact": True, "near": True},
        tokenizer={"train": "bpe", "vocab_size": 600, "reserved": 8},
        split={"seed": 1, "validation": 50 * count, "test": 25 * count, "validation_small": 12 * count},
        outputs=[{"format": "megatron", "shards": 8}],
    )
    return {(f"{name}/{n % 3}.jsonl", n // 3): row for name, own in rows.items() for n, row in enumerate(own)}
