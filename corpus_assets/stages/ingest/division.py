"""Divides a large file that cannot be entered midway, so that it fills every core.

One task scans it for the edges of records. A compressed, remote or archived file is first unpacked into the work
folder, in one stream. The edges are kept; the copy is scratch, and is made again if a later build needs it.
"""

import itertools
import os
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from corpus_assets.readers.archives import members_of
from corpus_assets.readers.content import FileContent, StoredBytes
from corpus_assets.readers.detection import identify, require_text
from corpus_assets.readers.files import DividedFile, InputFile, Span
from corpus_assets.readers.protocol import Division, Reader, Request
from corpus_assets.readers.records import Leaf, is_wanted, open_content, worded_failures
from corpus_assets.recipe.sources import Source
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Entry, Store
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.file_access import require_unchanged, with_retries
from corpus_assets.stages.ingest.source_files import ListedSource

# A copy costs disk, so only a file that holds over this share of its source gets one. Others are work enough.
_COPIED_SHARE = 0.1
_COPY_BYTES = 4 << 20


class PartInfo(Info):
    part: DividedFile  # with the name of its copy within the entry
    edges: list[int]


class LayoutInfo(Info):
    parts: list[PartInfo]  # none if the file cannot be divided


class FileLayout(Entry[LayoutInfo]):
    kind = "layouts"


class UnpackedFile(Entry[LayoutInfo]):
    """A plain file for each part."""


def layouts_of(store: Store, source: ListedSource, spans: list[Span], size: int) -> dict[InputFile, FileLayout]:
    """The entries of the files that are worth dividing into ranges of `size` bytes."""
    settings, total = source.settings, sum(file.size for file in source.files)

    def worth_it(file: InputFile) -> bool:
        if file.size <= (size // 2 if file.compression else size) or settings.max_documents:
            return False
        if file.format and not _can_divide(settings.reader(file.format), file.name):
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


def write_layouts(context: Context, layouts: dict[InputFile, FileLayout], settings: Source, size: int) -> None:
    due = [(layout, file) for file, layout in layouts.items() if not layout.ready()]
    tasks = [(layout, context.store.entry(UnpackedFile, layout.key), file, settings, size) for layout, file in due]
    context.run(f"Dividing {settings.name}", _write_layout, tasks)


def divided(store: Store, spans: list[Span], layouts: dict[InputFile, FileLayout]) -> Iterator[Span]:
    """`spans`, with ranges in the place of each file whose layout is ready."""
    for span in spans:
        layout = layouts.get(span.file)
        if not (layout and layout.ready() and layout.info.parts):
            yield span
            continue
        folder, numbers = store.entry(UnpackedFile, layout.key).path, itertools.count()
        for one in layout.info.parts:
            part = one.part._replace(copy=one.part.copy and str(folder / one.part.copy))
            for start, stop in itertools.pairwise(one.edges):
                yield Span(span.file, start, stop, None, next(numbers), part)


def missing_copy(span: Span) -> Path | None:
    """The folder of the span's unpacked copy, if that has to be made again."""
    copy = span.part and span.part.copy
    return Path(copy).parent if copy and not os.path.exists(copy) else None


def restore_copy(span: Span, settings: Source) -> None:
    if folder := missing_copy(span):
        assert span.part
        _unpack(UnpackedFile(folder), span.file, settings, span.part.range_bytes)


def _write_layout(layout: FileLayout, copy: UnpackedFile, file: InputFile, settings: Source, size: int) -> None:
    _unpack(copy, file, settings, size)
    with layout.create() as draft:
        draft.info = copy.info


def _unpack(entry: UnpackedFile, file: InputFile, settings: Source, size: int) -> None:
    def unpack() -> None:
        with entry.create() as draft, open_content(file, settings) as content:
            kind = identify(content, settings)
            if kind.archive:
                parts = list(_archive_parts(content, kind.archive, settings, draft.path, size))
            elif kind.format and _can_divide(settings.reader(kind.format), file.name):
                parts = [_part(Leaf(content, kind.format), settings, draft.path / "0", size)]
            else:
                parts = []
            draft.info = LayoutInfo(parts=parts)
            require_unchanged(file, settings)

    with_retries(file, settings, unpack)


def _can_divide(reader: Reader, name: str) -> bool:
    return reader.divisible(name) or type(reader).divide is not Reader.divide


def _part(leaf: Leaf, settings: Source, path: Path, size: int) -> PartInfo:
    """Scans the leaf where it lies if it is plain, and else in a copy at `path`."""
    assert leaf.format
    content, reader = leaf.content, settings.reader(leaf.format)
    if not reader.binary:
        require_text(content)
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
    """A large member is a part of its own. The others are written, as they are, into plain tar files of `size`."""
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
                alone = format and _can_divide(settings.reader(format), member.name)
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
