"""Projects the time, memory, disk and requests of one Common Crawl snapshot. Nothing of this size has been built."""

import argparse
import math
from dataclasses import dataclass, fields

from corpus_assets.pipeline.preflight.traffic import Traffic, input_traffic, output_traffic, sort_slices, work_traffic
from corpus_assets.runtime.memory import Sizes, cluster_sizes
from corpus_assets.runtime.terminal_text import byte_size, duration

# Measured slopes. docs/performance.md says how each was measured.
SECONDS_PER_PAGE = 81.3 / 6250  # fineweb.yaml on pages of seven kinds: benchmarks.curation.crawl
SECONDS_PER_TEXT_BYTE = 30e-9  # dedup, tokenizing, writing and verifying: the tenfold corpus
DRIVER_SECONDS_PER_DOCUMENT, DRIVER_BYTES_PER_DOCUMENT = 1.1e-6, 39  # this and the next two: benchmarks.driver_slopes
SECONDS_PER_REMOVED = {"writing removed.parquet": 0.69e-6, "verifying the accounting": 0.13e-6}  # one task each
WORK_BYTES_PER_REMOVED, RELEASE_BYTES_PER_REMOVED, UID_SECONDS = 85, 16, 8e-9
DRIVER_SECONDS_PER_PIECE = 3.2e-3  # this and the next three: benchmarks.task_costs
TASKS_PER_PIECE = 2
DRIVER_SECONDS_PER_TASK = 5.6e-3  # with the queue of 1,000 workers
SCHEDULER_SECONDS_PER_TASK = 2.6e-3
DAGSTER_SECONDS, DAGSTER_SECONDS_PER_PARTITION = 2.5, 0.125
STORED_PER_TEXT_BYTE, WORK_BYTES_PER_DOCUMENT, RELEASE_BYTES_PER_DOCUMENT = 0.4, 440, 62

BANDS, KEY_ROW_BYTES, TOKEN_BYTES = 16, 16, 2
KEY_ROW_MEMORY = 48  # what a task needs for each key that it sorts
DRIVER_REQUESTS_PER_PIECE, DRIVER_THREADS = 3, 16  # it reads each entry's record


@dataclass(frozen=True)
class Snapshot:
    """What is assumed. Each field is an option of the command."""

    pages: float = 3e9
    files: float = 90_000
    file_bytes: float = 1e9
    kept_share: float = 0.1
    document_bytes: float = 3000
    bytes_per_token: float = 4
    records_per_page: float = 3  # with the request and the metadata
    cores: float = 1000
    worker_memory: float = 4e9
    request_seconds: float = 0.03
    stream_bytes_per_second: float = 80e6
    partitions: float = 32
    shards: float = 1024

    @property
    def documents(self) -> float:
        return self.pages * self.kept_share

    @property
    def records(self) -> float:
        return self.pages * self.records_per_page

    @property
    def uid_shares(self) -> int:
        """Count the tasks that verify the uids. Each reads all of them."""
        return math.ceil(self.records * KEY_ROW_MEMORY / (4 * self.sizes.run_bytes))

    @property
    def text_bytes(self) -> float:
        return self.documents * self.document_bytes

    @property
    def token_bytes(self) -> float:
        return self.text_bytes / self.bytes_per_token * TOKEN_BYTES

    @property
    def sizes(self) -> Sizes:
        return cluster_sizes(int(self.worker_memory))


def stored_bytes(snapshot: Snapshot) -> dict[str, float]:
    documents, tokens = snapshot.documents, snapshot.token_bytes
    removed, text = snapshot.records - documents, snapshot.text_bytes * STORED_PER_TEXT_BYTE
    extracted = snapshot.pages * snapshot.document_bytes * STORED_PER_TEXT_BYTE  # the result of the step `html`
    return {
        "work": extracted + text + tokens + documents * WORK_BYTES_PER_DOCUMENT + removed * WORK_BYTES_PER_REMOVED,
        "scratch": tokens + documents * BANDS * KEY_ROW_BYTES,
        "release": tokens + documents * RELEASE_BYTES_PER_DOCUMENT + removed * RELEASE_BYTES_PER_REMOVED,
    }


def traffic(snapshot: Snapshot) -> dict[str, Traffic]:
    """Apply the estimates of `corpus plan`, with one piece for each file."""
    files, stored, run_bytes = int(snapshot.files), stored_bytes(snapshot), snapshot.sizes.run_bytes
    slices = sort_slices(snapshot.token_bytes, run_bytes, int(snapshot.cores))
    slices += sort_slices(snapshot.documents * BANDS * KEY_ROW_MEMORY, run_bytes, 0)
    slices += sort_slices(snapshot.records * KEY_ROW_MEMORY, run_bytes, 0)  # the uids
    size = files * snapshot.file_bytes
    return {
        "inputs": input_traffic(files, files, size, size),
        "work": work_traffic(files, 0, stored["work"], stored["scratch"], slices),
        "output": output_traffic(int(snapshot.shards), stored["release"]),
    }


def shared_seconds(snapshot: Snapshot) -> dict[str, float]:
    """Return the seconds that the workers divide among them. No waiting is taken to overlap with computing."""

    def waiting(*places: Traffic) -> float:
        reads, writes, downloaded, uploaded = map(sum, zip(*places, strict=True))
        return (reads + writes) * snapshot.request_seconds + (downloaded + uploaded) / snapshot.stream_bytes_per_second

    places = traffic(snapshot)
    return {
        "extracting and filtering": snapshot.pages * SECONDS_PER_PAGE,
        "waiting for inputs": waiting(places["inputs"]),
        "dedup, tokenizing, writing and verifying": snapshot.text_bytes * SECONDS_PER_TEXT_BYTE,
        "verifying uids": snapshot.uid_shares * snapshot.records * UID_SECONDS,
        "waiting for work and output": waiting(places["work"], places["output"]),
    }


def serial_seconds(snapshot: Snapshot) -> dict[str, float]:
    """Return the seconds that one process takes, however many workers there are."""
    provenance = stored_bytes(snapshot)["release"] - snapshot.token_bytes
    tasks = snapshot.files * TASKS_PER_PIECE
    records = snapshot.files * DRIVER_REQUESTS_PER_PIECE * snapshot.request_seconds / DRIVER_THREADS
    return {
        **{name: (snapshot.records - snapshot.documents) * seconds for name, seconds in SECONDS_PER_REMOVED.items()},
        "fetching the provenance to verify it": provenance / snapshot.stream_bytes_per_second,
        "the driver's work per document": snapshot.documents * DRIVER_SECONDS_PER_DOCUMENT,
        "the driver's work per piece": snapshot.files * DRIVER_SECONDS_PER_PIECE + records,
        # The driver and the scheduler handle a task side by side, so the slower one counts.
        "Dask's tasks": tasks * max(DRIVER_SECONDS_PER_TASK, SCHEDULER_SECONDS_PER_TASK),
        "Dagster": DAGSTER_SECONDS + snapshot.partitions * DAGSTER_SECONDS_PER_PARTITION,
    }


def report(snapshot: Snapshot) -> None:
    shared, serial = shared_seconds(snapshot), serial_seconds(snapshot)
    wall = {name: seconds / snapshot.cores for name, seconds in shared.items()} | serial
    print(f"A projection for {snapshot.pages:,.0f} pages on {snapshot.cores:,.0f} cores\n")
    for name, seconds in (wall | {"in all": sum(wall.values())}).items():
        print(f"{name:45}{duration(seconds):>12}")
    driver = snapshot.documents * DRIVER_BYTES_PER_DOCUMENT
    print(f"\nMemory: {byte_size(snapshot.worker_memory)} a worker, and {byte_size(driver)} of arrays in the driver")
    print("Stored:", ", ".join(f"{byte_size(size)} {name}" for name, size in stored_bytes(snapshot).items()))
    for name, place in traffic(snapshot).items():
        moved = f"{byte_size(place.downloaded)} down, {byte_size(place.uploaded)} up"
        print(f"Requests, {name}: {place.reads:,} reads, {place.writes:,} writes, {moved}")
    even = math.ceil(sum(shared.values()) / sum(serial.values()))
    print(f"\nThe first bottleneck: {max(wall, key=wall.__getitem__)}")
    print(f"What more cores do not shorten takes half of the time at {even:,} cores")
    print(f"Its largest part: {max(serial, key=serial.__getitem__)}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.snapshot_cost", description=__doc__)
    for field in fields(Snapshot):
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=float, default=field.default, help="%(default)g")
    report(Snapshot(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
