"""Parses the XML inside documents, without the entities that let a small file expand to any size."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from corpus_assets.extraction.parser_process import ParseError

_DECLARATIONS = [("<!ENTITY").encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")]


def parse_xml(data: bytes, name: str) -> Element:
    """Return the root, with local names only: the same document comes in several namespaces. `name` is for messages."""
    if any(declaration in data for declaration in _DECLARATIONS):
        raise ParseError(f"{name} declares XML entities, which are not expanded; save it again or leave it out")
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ParseError(f"{name} is not well-formed XML ({error}); replace it or leave it out") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
    return root
