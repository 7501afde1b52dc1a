"""The environment in which datatrove runs FineWeb's pipeline."""

from pathlib import Path

from benchmarks.measure import environment_with

_REQUIREMENTS = """
    datatrove==0.10.1 spacy trafilatura>=1.8,<1.12 lxml_html_clean warcio faust-cchardet python-magic
    fasttext-numpy2-wheel tldextract pyahocorasick regex nltk orjson pyarrow zstandard fasteners tokenizers<1 xxhash<4
    ftfy
"""


def datatrove_python(folder: Path) -> Path:
    return environment_with(folder / "fineweb-env", *_REQUIREMENTS.split())
