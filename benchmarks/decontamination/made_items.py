"""Makes multiple-choice items in the shapes of four benchmarks, from WordNet's definitions and example sentences."""

import random
import re
from pathlib import Path
from typing import Any

Item = dict[str, Any]

_ASKING = ["Which of the following is {}?", "What is the term for {}?", "{} is known as", "Which word means {}?"]


def multiple_choice(wordnet: Path, seed: int) -> dict[str, list[Item]]:
    """Return items with a `question`, `choices` and `answer`, about as many as each real benchmark has."""
    rng, senses, examples = random.Random(seed), [], {}
    for part in ("noun", "verb", "adj"):
        for line in (wordnet / f"data.{part}").read_text().splitlines():
            if " | " in line and not line.startswith(" "):
                word, gloss = line.split()[4].replace("_", " ").partition("(")[0], line.partition(" | ")[2]
                senses.append((word, gloss.partition(";")[0].strip()))
                examples |= {text: word for text in re.findall(r'"([^"]+)"', gloss) if len(text.split()) >= 8}
    words, glosses = zip(*senses, strict=True)
    sentences = list(examples)
    endings = [text.split(maxsplit=3)[3] for text in sentences]

    def item(question: str, right: str, pool: Any, count: int) -> Item:
        choices, answer = rng.sample(pool, count - 1), rng.randrange(count)
        return {"question": question, "choices": [*choices[:answer], right, *choices[answer:]], "answer": answer}

    def continued(text: str) -> Item:
        *start, ending = text.split(maxsplit=3)
        return item(". ".join([*rng.sample(sentences, rng.randint(1, 2)), " ".join(start)]), ending, endings, 4)

    blanked = [(text.replace(f" {word} ", " _ ", 1), word) for text, word in examples.items() if f" {word} " in text]
    return {
        "like MMLU": [
            item(rng.choice(_ASKING).format(gloss), word, words, 4) for word, gloss in rng.sample(senses, 14000)
        ],
        "like HellaSwag": [continued(text) for text in rng.choices(sentences, k=10000)],
        "like PIQA": [item(f"What is {word}?", gloss, glosses, 2) for word, gloss in rng.sample(senses, 1800)],
        "like WinoGrande": [item(text, word, words, 2) for text, word in rng.sample(blanked, 1300)],
    }
