"""Finds secrets that have no shape of their own, by where they stand: after a name such as `api_key`, or in a URL."""

import re
from collections.abc import Iterator

from corpus_assets.steps.support.randomness import looks_random

_KEY_KINDS = "api|secret|access|account|private|auth|app|client|consumer|encryption|signing|master|license|subscription"
_NAME = (
    rf"(?:(?:{_KEY_KINDS})[ _-]?key(?:_base)?|secret|token|(?P<password>passw(?:or)?d|passphrase|pwd|_pass))"
    r"""(?:\\?["'])?\]?(?:: str)? {0,8}(?::=|=>|[:=]) {0,8}"""
)
_HEADER = (
    r"(?:requirepass |--(?:password|token|api-key) |<password>|bearer "
    r"""|authorization\\?["']?\]? ?[:=,] ?\\?["']?(?:basic|token) )"""
)
# Most code assigns to names such as `token`, but seldom a long string, or anything with these characters.
_LIKELY_VALUE = r"""(?:[bru]?\\?["'`][!-~]{10}|[!-~]*[0-9!#$%&@^~+/]|[a-z]{16})"""
ASSIGNED_HINT = rf"(?i:{_NAME}{_LIKELY_VALUE}|{_HEADER}[!-~]{{16}})"
URL_HINT = r"://(?:[\w.%+@-]*:[!-~]+|\w{20,})@"

# A search for these few words in lower case is several times faster than one for a whole name in any case.
_NAME_WORD = re.compile(rb"key|secret|token|pass|pwd|authorization|bearer")
_ASSIGNMENT = re.compile(f"{_NAME}|{_HEADER}".encode())
_NAME_REACH = (len("subscription_"), 48)  # how far an assignment can start before such a word, and end after its start
_HARMLESS_NAME = re.compile(rb"(?:next|page|continuation|request|idempotency|publickey)[_-]?token")
_MIN_KEY_CHARS, _MIN_PASSWORD_CHARS = 16, 10

_QUOTED = re.compile(r"""[bru]?(\\?["'`])((?:(?!\1)[!-~]){10,2048}+)\1""")
_UNQUOTED = re.compile(r"[!#-&(-_a-~]{10,2048}")  # visible ASCII without quotes
_NEXT_FIELD = re.compile(r"[;,][A-Za-z][a-z_]{2,}(?:[A-Z][a-z]+)*[=:]|&[a-z_]{5,}=|</[a-z]+>|\\[nr]$|\\u00")
_PLAIN = re.compile(r"[\w+/%~|-]+(?:\.[\w-]{6,})*={0,2}")
_VARIABLE_BEFORE = re.compile(r"(?:^|\s)[A-Z][A-Z0-9_]*=$")
_QUERY_BEFORE = re.compile(r"(?:[?&]|&amp;)[\w.-]*=$")
_MAX_PUNCTUATED_CHARS = 128  # a longer run without spaces is minified code
_EXPRESSION = re.compile(r"[(\[{!=-]*[\w$]+(?:\??\.[A-Za-z_$]|[(\[,]|->|::|&&|\|\|)[\w$.,:;()\[\]{}<>=!?&|+*/-]*")
_LETTER_AFTER_DIGIT = re.compile("[0-9][A-Za-z]")
_NO_LITERAL = re.compile(
    r"^(?:\$[{(]|\$[A-Z_0-9]+$|\{\{|%[ds]\W|%\(|arn:|\w+://|function\()"  # a template, an address or a function
    r"|^[\w.]+[a-z0-9](?:Key|Token|Secret)\w{0,12}\(?$"  # a name
    r"|\[[^]]*(?:a-z|0-9)"  # a regular expression
)

# A password may hold an @, so it runs to the last one before the host. Digits alone before a path are a port.
_PASSWORD_IN_URL = re.compile(
    r"://[\w.%+@-]{0,64}:(?![0-9]{1,5}(?:[/?#]|[,;)\]]+[a-z]))([!#-&(-~]{6,128}?)"
    r"""@(?![^\s/?,'"<>]{0,128}@)[\w\[${]""",
    re.ASCII,
)
_TOKEN_IN_URL = re.compile(r"://(\w{20,128})@\w", re.ASCII)
_PLACEHOLDER = re.compile(
    r"[a-z]{,11}|[A-Z]{,11}|[A-Za-z]+(?:[_-][A-Za-z]+)+|(?i:[a-z]*(?:passw|secret|token)[a-z]*|x+)|\W+|"
    r"\$[A-Z_0-9]+|\$[a-z_]+|[$%#]?(?:\{.*\}|<.*>|\[.*|\(.*\)s?)|%\w+%"
)


def find_assigned(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each random value that follows a secret's name, option or authorization scheme."""
    lowered = text.encode("ascii", "replace").lower()  # one byte for each character
    done = 0
    for word in _NAME_WORD.finditer(lowered):
        first = max(word.start() - _NAME_REACH[0], done)
        name = _ASSIGNMENT.search(lowered, first, word.start() + _NAME_REACH[1])
        if not name or name.start() > word.start():
            continue
        done = name.end()
        if _HARMLESS_NAME.search(lowered, first, done):
            continue
        start, value = _value_at(text, done)
        min_chars = _MIN_PASSWORD_CHARS if name["password"] else _MIN_KEY_CHARS
        if len(value) >= min_chars and looks_random(value) and not _NO_LITERAL.search(value):
            done = start + len(value)
            yield start, done


def _value_at(text: str, start: int) -> tuple[int, str]:
    """Return the start and text of the literal at `start`. The text is empty if code stands there."""
    if quoted := _QUOTED.match(text, start):
        return quoted.start(2), quoted[2]
    unquoted = _UNQUOTED.match(text, start)
    if not unquoted:
        return start, ""
    before = text[max(start - 60, 0) : start]
    if _QUERY_BEFORE.search(before) or len(unquoted[0]) > _MAX_PUNCTUATED_CHARS:
        plain = _PLAIN.match(unquoted[0])
        return start, plain[0] if plain else ""
    value = _NEXT_FIELD.split(unquoted[0], 1)[0]
    if _VARIABLE_BEFORE.search(before):  # as in a shell or an .env file
        return start, value.rstrip(";\\")
    value = value.rstrip(".,;)]}>\\")
    is_code = _EXPRESSION.fullmatch(value) and len(_LETTER_AFTER_DIGIT.findall(value)) < 2
    return start, "" if is_code else value


def find_in_urls(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each password in a URL, and of each token that stands in the place of the user."""
    for url in _PASSWORD_IN_URL.finditer(text):
        # A slash belongs in a path, unless the password is base64.
        if not _PLACEHOLDER.fullmatch(url[1]) and ("/" not in url[1] or looks_random(url[1])):
            yield url.span(1)
    yield from (url.span(1) for url in _TOKEN_IN_URL.finditer(text) if looks_random(url[1]))
