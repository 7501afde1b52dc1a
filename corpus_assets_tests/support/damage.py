"""Ways to damage a release's files, and what verification then finds."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corpus_assets.release.layout import DOCUMENTS, REMOVED
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.runner import Runner
from corpus_assets.stages.verify.verification import verify
from corpus_assets_tests.support.project import ORDINARY, thread_workers


def in_shares(folder, count=2):
    """A runner with so little memory that it verifies the release in `count` shares."""
    rows = sum(pq.read_metadata(file).num_rows for file in (folder / DOCUMENTS, folder / REMOVED))
    sizes = replace(ORDINARY, run_bytes=max(int(12 * rows / (count - 0.5)), 1))
    return Runner(thread_workers(sizes), Observer())


def _checks(folder):
    return verify(in_shares(folder), folder).checks


def failures(folder):
    """The files that each failing check names."""
    checks = _checks(folder).items()
    return {name: " ".join(one.file for one in check.failures) for name, check in checks if not check.passed}


def problems(folder, check):
    return "\n".join(f"{one.file}: {one.problem}" for one in _checks(folder)[check].failures)


def damaged(folder, name, damage):
    """Damages one file, and makes its checksum right again."""
    sums, file = folder / "SHA256SUMS", folder / name
    before = hashlib.sha256(file.read_bytes()).hexdigest()
    damage(file)
    sums.write_text(
        sums.read_text().replace(f"{before}  {name}", f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {name}")
    )
    return folder


def raw(change):
    return lambda file: file.write_bytes(change(file.read_bytes()))


def array(change):
    return lambda file: np.save(file, change(np.load(file)))


def rows(change):
    def damage(file):
        table = pq.read_table(file)
        records = table.to_pylist()
        change(records)
        pq.write_table(pa.Table.from_pylist(records, table.schema), file)

    return damage


def described(change):
    def damage(file):
        value = json.loads(file.read_text())
        change(value)
        file.write_text(json.dumps(value))

    return damage


def first(records, **wanted):
    return next(row for row in records if all(row[key] == value for key, value in wanted.items()))
