"""SubRip subtitles: a file's spoken lines are one document.

Copy this file into `corpus_assets/readers/formats/`, and `.srt` files can be read, compressed or in archives too.
"""

import re
from collections.abc import Iterator

from corpus_assets.readers.content import UnreadableFile
from corpus_assets.readers.protocol import Reader, Records, Request

_CUE = re.compile(r"^\d+\n\S+ --> .*\n((?:.+\n?)+)", re.MULTILINE)


class Srt(Reader):
    version = 1  # raise it when the same file gives other records, so that cached results are not used
    suffixes = (".srt",)

    between_cues: str = "\n"  # a key of the source in the recipe

    def read(self, request: Request) -> Iterator[Records]:
        data = request.content.open_text().read(request.max_record_bytes + 1)
        if len(data) > request.max_record_bytes:
            raise UnreadableFile("it is larger than max_record_bytes; raise that")
        cues = [cue.strip() for cue in _CUE.findall(data.decode().replace("\r\n", "\n"))]
        columns = {"text": [self.between_cues.join(cues)], "cues": [len(cues)]}
        yield Records(1, columns, available=list(columns))
