"""Divides a large file that cannot be read from an arbitrary offset into ranges, so that it fills every core.

One task scans the file for record boundaries. A compressed, remote or archived file is first unpacked into the work
folder, in one pass, unless its reader can do without. The boundaries are cached. The copy is scratch, and is made again
if a later build needs it.
"""

import itertools
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from corpus_assets.errors import DamagedFile
from corpus_assets.readers.archives import members_of
from corpus_assets.readers.content import FileContent, StoredBytes
from corpus_assets.readers.detection import identify, require_text
from corpus_assets.readers.files import DividedFile, InputFile, Span
from corpus_assets.readers.protocol import Division, Reader, Request
from corpus_assets.readers.records import Leaf, is_wanted, open_content, worded_failures
from corpus_assets.recipe.sources import Source
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.places import place
from corpus_assets.runtime.store import Entry, Store
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.damage import or_damage
from corpus_assets.stages.ingest.file_access import require_unchanged, with_retries
from corpus_assets.stages.ingest.source_files import ListedSource

# A copy costs disk, so only a file above this share of its source gets one. Smaller files keep the cores busy.
_COPIED_SHARE = 0.1
_COPY_BYTES = 4 << 20


class PartInfo(Info):
    """A file, or a portion of an archive, with the byte offsets at which it is divided."""

    part: DividedFile  # with the name of its copy within the entry
    edges: list[int]


class LayoutInfo(Info):
    parts: list[PartInfo]  # none if the file cannot be divided


class FileLayout(Entry[LayoutInfo]):
    """The cached record boundaries at which one input file is divided."""

    kind = "layouts"


class UnpackedFile(Entry[LayoutInfo]):
    """A scratch copy of one input file, unpacked into a plain file for each of its parts."""


def layouts_of(store: Store, source: ListedSource, spans: list[Span], size: int) -> dict[InputFile, FileLayout]:
    """Return a layout entry, which may not be written yet, for each file worth dividing into `size`-byte ranges."""
    settings, total = source.settings, sum(file.size for file in source.files)

    def worth_it(file: InputFile) -> bool:
        if file.size <= (size // 2 if file.compression else size) or settings.max_documents:
            return False
        if file.format and not _can_divide(file.format, file.name, settings):
            return False
        plain = file.format and not (file.compression or file.remote) and settings.encoding == "utf-8"
        return bool(plain) or file.size > _COPIED_SHARE * total

    return {
        span.file: store.entry(
            FileLayout, span.file.location, span.file.stamp, span.identity(), settings.reading(), size
        )
        for span in spans
        if span.whole and worth_it(span.file)
    }


def write_layouts(
    context: Context, layouts: dict[InputFile, FileLayout], settings: Source, size: int
) -> dict[InputFile, DamagedFile]:
    """Scan the files whose layouts are not cached yet, on the workers, and store those layouts.

    Return the damage that was met, if the source allows some.
    """
    due = [(layout, file) for file, layout in layouts.items() if not layout.ready()]
    tasks = [(layout, context.store.entry(UnpackedFile, layout.key), file, settings, size) for layout, file in due]
    results = context.run(f"Dividing {settings.name}", _write_layout, tasks)
    return {file: damage for (_, file), damage in zip(due, results, strict=True) if damage}


def divided(store: Store, spans: list[Span], layouts: dict[InputFile, FileLayout]) -> Iterator[Span]:
    """Yield `spans`, replacing each file whose layout is ready with the ranges that it is divided into."""
    for span in spans:
        layout = layouts.get(span.file)
        if not (layout and layout.ready() and layout.info.parts):
            yield span
            continue
        folder, numbers = store.entry(UnpackedFile, layout.key).path, itertools.count()
        for part_info in layout.info.parts:
            part = part_info.part._replace(copy=part_info.part.copy and str(folder / part_info.part.copy))
            for start, stop in itertools.pairwise(part_info.edges):
                yield Span(span.file, start, stop, None, next(numbers), part)


def missing_copy(span: Span) -> Path | None:
    """Return the folder of the span's unpacked copy if the copy is gone, and otherwise None."""
    copy = span.part and span.part.copy
    return place(copy).parent if copy and not place(copy).exists() else None


def restore_copy(span: Span, settings: Source) -> None:
    """Unpack the span's file again if the scratch copy that it is read from is gone."""
    if folder := missing_copy(span):
        assert span.part
        _unpack(UnpackedFile(folder), span.file, settings, span.part.range_bytes)


def _write_layout(
    layout: FileLayout, copy: UnpackedFile, file: InputFile, settings: Source, size: int
) -> DamagedFile | None:
    if damage := or_damage(settings, lambda: _unpack(copy, file, settings, size)):
        return damage
    with layout.create() as draft:
        draft.info = copy.info
    return None


def _unpack(entry: UnpackedFile, file: InputFile, settings: Source, size: int) -> None:
    """Find the record boundaries of a file or archive, and store them in `entry` with any unpacked copies."""

    def unpack() -> None:
        with entry.create() as draft, open_content(file, settings) as content:
            kind = identify(content, settings)
            if kind.archive:
                parts = list(_archive_parts(content, kind.archive, settings, draft.path, size))
            elif kind.format and _can_divide(kind.format, file.name, settings):
                parts = [_part(Leaf(content, kind.format), settings, draft.path / "0", size)]
            else:
                parts = []
            draft.info = LayoutInfo(parts=parts)
            require_unchanged(file, settings)

    with_retries(file, settings, unpack)


def _can_divide(format: str, name: str, settings: Source) -> bool:
    """Tell whether the reader can start at any offset of this file, or can scan it for record boundaries."""
    if format == "warc" and settings.join:  # a run ends with its piece, so released documents would change
        return False
    reader = settings.reader(format)
    return reader.divisible(name) or type(reader).divide is not Reader.divide


def _part(leaf: Leaf, settings: Source, path: Path, size: int) -> PartInfo:
    """Find the record boundaries of a file or member: in place if it is plain, and else in a copy at `path`."""
    assert leaf.format
    content, reader = leaf.content, settings.reader(leaf.format)
    if not reader.binary:
        require_text(content)
    if reader.divides_in_place and content.seeks and not leaf.member:
        request = Request(content, settings.fields, False, size, settings.max_record_bytes)
        if stored := reader.divide(request, size):
            part = DividedFile(content.stored.size, size, leaf.format, layout=stored.layout)
            return PartInfo(part=part, edges=stored.edges)
    in_place = content.path and not content.compression and (reader.binary or content.encoding == "utf-8")
    with ExitStack() as stack:
        if not in_place:
            copy = stack.enter_context(path.open("w+b"))
            shutil.copyfileobj(content.open_bytes() if reader.binary else content.open_text(), copy, _COPY_BYTES)
            content = FileContent(content.name, StoredBytes(copy, copy.tell(), local=True), content.limit)
        total = content.stored.size
        if reader.divisible(content.name):
            division: Division | None = Division([*range(0, max(total, 1), size), total])
        else:
            division = reader.divide(Request(content, settings.fields, False, size, settings.max_record_bytes), size)
    edges, layout = division or Division([0, total])
    return PartInfo(
        part=DividedFile(total, size, leaf.format, leaf.member, layout, None if in_place else path.name), edges=edges
    )


def _archive_parts(archive: FileContent, kind: str, settings: Source, folder: Path, size: int) -> Iterator[PartInfo]:
    """Unpack an archive into parts that can be read in parallel.

    A large member that can be divided becomes a part by itself. The other members are copied unchanged into plain tar
    files of about `size` bytes.
    """
    paths = (folder / str(number) for number in itertools.count())
    run: tarfile.TarFile | None = None

    def finished(run: tarfile.TarFile) -> PartInfo:
        open_run.close()
        path = Path(str(run.name))
        total = path.stat().st_size
        return PartInfo(part=DividedFile(total, size, None, copy=path.name), edges=[0, total])

    with ExitStack() as open_run:
        for member in members_of(archive, kind):
            with worded_failures(f"{archive.name}/{member.name}"):
                large = member.stored.size > size and is_wanted(member.name, settings)
                format = identify(member, settings).format if large else None
                alone = format and _can_divide(format, member.name, settings)
                if run and (alone or run.fileobj.tell() >= size):
                    yield finished(run)
                    run = None
                if alone:
                    yield _part(Leaf(member, format, member.name), settings, next(paths), size)
                    continue
                run = run or open_run.enter_context(tarfile.open(next(paths), "w", encoding="utf-8"))
                header, member.compression = tarfile.TarInfo(member.name), None
                header.size = member.stored.size
                run.addfile(header, member.open_bytes())
        if run:
            yield finished(run)
