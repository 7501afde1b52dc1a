"""Tries inputs that would run away without a limit. Run it as a module: it caps its own memory first.

It prints a JSON object that has, for each input of the named kind, the refusal and the CPU seconds that it took.
"""

import gzip
import json
import sys
import tarfile
import time
from functools import partial
from pathlib import Path

import psutil

from corpus_assets.errors import CorpusError
from corpus_assets.readers.chat import Chat, OmittedCalls, render_chat
from corpus_assets.tokenizer.chat_template import ChatFormat
from corpus_assets_tests.support.downloads import read, zipped
from corpus_assets_tests.support.project import Project

SPARE_BYTES = 700_000_000


def nested(form, times):
    text = "text"
    for _ in range(times):
        text = form.format(text)
    return text + " = 'a'"


def doubling(start, doubled):
    loop = f"{{% for i in range(99) %}}{{% set n.v = {doubled} %}}{{% endfor %}}"
    return f"{{% set n = namespace(v={start}) %}}{loop}{{{{ n.v }}}}"


def twice_looped(body):
    return "{% for i in range(99999) %}{% for j in range(99999) %}" + body + "{% endfor %}{% endfor %}"


CONDITIONS = {
    "ors": " OR ".join(f"id = {n}" for n in range(9000)),
    "ands": "NOT (" + " AND ".join(f"id <> {n}" for n in range(9000)) + ")",
    "sum": " + ".join(["id"] * 9000) + " > 0",
    "case": "CASE " + "WHEN id = 1 THEN true " * 1000 + "END",
    "list of columns": "1 IN (" + ", ".join(["id"] * 9000) + ")",
    "lpad": "lpad(text, 2000000000, 'x') = 'a'",
    "rpad": "rpad(text, 2 * 1000000000, 'x') = 'a'",
    "pad by a column": "lpad(text, id, 'x') = 'a'",
    "repeat": "hash(repeat(text, 2000000000)) < 1",
    "nested repeat": nested("repeat({}, 100)", 5),
    "nested replace": nested("replace({}, 'a', 'aaaaaaaaaa')", 9),
    "replace by a column": nested("replace({}, 'a', text)", 1),
    "nested regexp_replace": nested("regexp_replace({}, '', 'aaaaaaaaaa', 'g')", 9),
    "nested join": nested("array_to_string(string_to_array({}, 'a'), 'aaaaaaaaaa')", 4),
    "nested replace of a column": nested("replace({}, text, '')", 25),
    "nested nullif": nested("nullif({}, 'b')", 25),
    "nested strpos": nested("strpos({}, 'a')::text", 14),
}
TEMPLATES = {
    "loops": twice_looped(""),
    "output in a block": "{% set s %}" + twice_looped("x" * 10_000) + "{% endset %}",
    "recursion": "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(50) }}",
    "filters": "{% for i in range(99999) %}{{ range(99999) | sum }}{% endfor %}",
    "product": "{{ 'x' * 2000000000 }}",
    "list product": "{{ [1] * 2000000000 }}",
    "power": "{{ 9 ** (9 ** 9) }}",
    "squares": doubling("3", "n.v * n.v"),
    "sums": doubling("'x'", "n.v + n.v"),
    "tildes": doubling("'x'", "n.v ~ n.v"),
    "lists": doubling("'x'", "[n.v, n.v]"),
    "center": "{{ 'x' | center(2000000000) }}",
    "ljust": "{{ 'x'.ljust(2000000000) }}",
    "percent": "{{ '%2000000000s' % 'x' }}",
    "format": "{{ '{:>{}}'.format('x', 2000000000) }}",
    "indent": "{{ messages | tojson(indent=2000000000) }}",
    "replace": "{% set s = 'x' * 99999 %}{{ s.replace('x', s) }}",
    "join": "{{ range(99999) | map('string') | join('x' * 99999) }}",
}


def render_many(template):
    chats = [[{"role": "user", "content": "Hello."}]] * 10_000
    render_chat(
        chats, {}, Chat(template="tokenizer"), ChatFormat(markers=("<|end|>",), template=template), {}, OmittedCalls()
    )


def conditions(project):
    return {name: partial(project.configure, where=where) for name, where in CONDITIONS.items()}


def templates(project):
    return {name: partial(render_many, template) for name, template in TEMPLATES.items()}


def archives(project):
    def nest(name):
        data = zipped({name.format(n): "x" for n in range(1000)})
        for copies in (100, 100, 10):
            data = zipped({f"{n}.zip": data for n in range(copies)})
        return data

    def attempt(name):
        read(project.source(files=name, separator="file"))

    files = {"tiny.zip": nest("{}.txt"), "hidden.zip": nest(".{}")}
    files["hidden.tar.gz"] = gzip.compress(tarfile.TarInfo(".a").tobuf() * 10_000, mtime=0) * 8
    for name, data in files.items():
        project.write(name, data)
    return {name: partial(attempt, name) for name in files}


def main(kind, folder):
    attempts = {"conditions": conditions, "templates": templates, "archives": archives}[kind](
        Project(Path(folder), "t")
    )
    process, results = psutil.Process(), {}
    process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + SPARE_BYTES,) * 2)
    for name, attempt in attempts.items():
        start, refusal = time.process_time(), ""
        try:
            attempt()
        except CorpusError as error:
            refusal = str(error)
        results[name] = [refusal, round(time.process_time() - start, 2)]
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
