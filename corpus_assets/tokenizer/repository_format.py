"""A joined repository has the text `<|repo_name|>name<|file_sep|>path\\ncontent<|file_sep|>path\\ncontent`."""

from typing import NamedTuple

from corpus_assets.tokenizer.spellings import spellings_of


class RepositoryPart(NamedTuple):
    marker: str | None
    heading: str  # the repository's name, or a file's path with its line end
    content: str


class RepositoryFormat(NamedTuple):
    """Writes and parses a joined repository's text. `name` and `file` are the spellings of its two markers."""

    name: str
    file: str

    def opening(self, repository: str) -> str:
        """Return the text that starts a repository: the name marker and the quoted name."""
        return self.name + spellings_of(self).quoted(repository)

    def entry(self, path: str, content: str) -> str:
        """Return the text of one file: the file marker, then the quoted path and content."""
        return self.file + spellings_of(self).quoted(f"{path}\n{content}")

    def parts(self, text: str) -> list[RepositoryPart]:
        """Split a repository into unquoted parts: an empty one before the first marker, the name, and each file."""
        stretches, markers = spellings_of(self).split(text)
        parts = []
        for marker, stretch in zip([None, *markers], stretches, strict=True):
            end = stretch.index("\n") + 1 if marker == self.file else len(stretch)
            parts.append(RepositoryPart(marker, stretch[:end], stretch[end:]))
        return parts

    def first_file(self, text: str) -> str:
        """Return the content of the repository's first file."""
        return self.parts(text)[2].content
