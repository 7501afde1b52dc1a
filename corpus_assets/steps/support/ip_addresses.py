"""Finds public IP addresses, and tells them from versions, section numbers, OIDs and SVG paths.

Each search starts at a dot or colon and looks a bounded way around it, so it takes linear time.
"""

import ipaddress
import re
from collections.abc import Iterator

HINT = r"[0-9]\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]|[23][0-9a-fA-F]{3}:[0-9a-fA-F]{1,4}:"

_IPV4_TAIL = re.compile(
    r"\.(?<=[0-9]\.)[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}"
    r"(?:(?![A-Za-z0-9_]|[.+][A-Za-z0-9]|-[A-Za-z])|(?=\.[0-9]{2,5}(?: >|: )))"  # tcpdump puts a dot before the port
)
_IPV4_HEAD = re.compile(r"(?:(?<![A-Za-z0-9_.])(?<![A-Za-z]-)|(?<=\\[nt])|(?<=\.\.\.))[0-9]{1,3}$")
_IPV6_TAIL = re.compile(
    r":(?<=(?<![A-Za-z0-9_.])[23][0-9a-fA-F]{3}:)[0-9a-fA-F:]{2,34}(?:[0-9a-fA-F]|(?<=:):)(?![A-Za-z0-9_])"
)
_RESOLVERS = ("8.8.8.8", "8.8.4.4", "9.9.9.9", "1.1.1.1", "1.0.0.1")
_CONTEXT_CHARS, _NEAR_CHARS = 120, 40
_LARGEST_VERSION_PART = 31

# SVG writes 1.5, .25 and .75 as `1.5.25.75`. Its commands are single letters, and a minus sign needs no space.
_PATH_CHARACTERS = re.compile(r"[0-9 .,MmLlHhVvCcSsQqTtAaZz-]*")
_PATH_SIGN = re.compile(r"(?<![A-Ya-y])[MmLlHhVvCcSsQqAa] ?-?\.?[0-9]|[0-9]-[0-9]*\.[0-9]+(?![.0-9])")

# A word may be a part of a `snake_case` or `camelCase` name. It is never a part of another word, as `oid` in `Android`.
_WORD = re.compile(
    r"(?:[A-Z]|(?<![a-z]))[a-zà-ÿ]+|[A-Z]+(?![a-z])|[А-Яа-я]+|§|版本号?|服务器|地址|バージョン|サーバー?|버전|서버"
)
_GAP = re.compile(r"(?: is| number|v?4)?[ \t_.:=\"'`(\[<>*：-]{0,8}")  # between a label and its value
_FILLERS = ("is", "number")
_NUMBER_LABELS = """
    version versions ver section sections subsection chapter clause oid identifier § versión versione versão versie
    wersja sección sezione seção abschnitt версия версии версию раздел 版本 版本号 バージョン 버전
"""
_ADDRESS_LABELS = "ip ips ipv addr address addresses nameserver inet ping src dst адрес 地址"
_RELEASE_WORDS = """
    version versions revision release releases released build firmware update updates updated updating upgrade upgrades
    upgraded upgrading downgrade downgraded bump bumped patch require requires install installed installing since fixed
"""
_NETWORK_WORDS = """
    dns ssh host hosts hostname localhost server servers nameservers gateway resolver resolvers proxy proxies connect
    connects connected connecting connection connections disconnected client peer remote request requests login logged
    traffic packet packets attack attacks attacker blocked ban banned allow deny forwarded visitor bytes dig curl telnet
    traceroute nslookup ipaddr ipaddress сервер сервера 服务器 サーバ サーバー 서버
"""
_OF_NUMBER, _OF_ADDRESS = frozenset(_NUMBER_LABELS.split()), frozenset(_ADDRESS_LABELS.split())
_OF_RELEASE, _OF_NETWORK = frozenset(_RELEASE_WORDS.split()), _OF_ADDRESS.union(_NETWORK_WORDS.split())

_ADDRESS_AFTER = re.compile(
    r":[0-9]{2,5}\b|/[0-9]{1,2}(?![\w.])|\]? port [0-9]| \S+ \S+ \[[0-9]| - - |\.[0-9]+(?: >|: )"
    r"| (?:connected|disconnected|logged|requested)\b"
)
_RELEASE_BEFORE = re.compile(r".?[<>~!=]=|[<>~!=]= |.?[A-Za-z]/")  # in the last three characters
_RELEASE_AFTER = re.compile(r"-[0-9]+(?![.0-9])|~")
_LOG_LINE = re.compile(r"[0-9]:[0-5][0-9]:[0-5][0-9]|\b(?:GET|POST|PUT|HEAD|DELETE) +/|\bIN\s+A\s")
_FOUR_NUMBERS = re.compile(r"(?<![\w.])[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?!\.?\w)", re.ASCII)


def find_ipv4(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each public IPv4 address."""
    for tail in _IPV4_TAIL.finditer(text):
        head = _IPV4_HEAD.search(text, max(tail.start() - 3, 0), tail.start())
        if head and _is_public(numbers := head[0] + tail[0]):
            start, end = head.start(), tail.end()
            before = text[max(start - _CONTEXT_CHARS, 0) : start].rpartition("\n")[2]
            if _is_address(before, numbers, text[end : end + _CONTEXT_CHARS].partition("\n")[0]):
                yield start, end


def find_ipv6(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each public IPv6 address."""
    for tail in _IPV6_TAIL.finditer(text):
        address = text[tail.start() - 4 : tail.end()]
        # With two groups, as in `rows[2000::3]`, it is more likely a slice.
        if sum(map(bool, address.split(":"))) > 2 and _is_public(address):
            yield tail.start() - 4, tail.end()


def _is_public(spelled: str) -> bool:
    try:
        address = ipaddress.ip_address(spelled)
    except ValueError:
        return False
    return address.is_global and not address.is_multicast


def _is_address(before: str, numbers: str, after: str) -> bool:
    """Tell whether four dotted numbers are an IP address, by their line and their sizes, surest evidence first."""
    near = max(len(before) - _NEAR_CHARS, 0)
    words = [word.lower() for word in _WORD.findall(before, near)]
    label = _label(before, words)
    if label in _OF_NUMBER or _is_in_path(before, after):
        return False
    if label in _OF_ADDRESS or before.endswith(("://", "@")) or _ADDRESS_AFTER.match(after) or numbers in _RESOLVERS:
        return True
    major, minor, *_ = map(int, numbers.split("."))
    could_be_version = max(major, minor) <= _LARGEST_VERSION_PART or minor == 0
    has_release_mark = _RELEASE_BEFORE.fullmatch(before[-3:]) or _RELEASE_AFTER.match(after)
    if could_be_version and (has_release_mark or _OF_RELEASE.intersection(words[-4:])):
        return False
    if not _is_like_version(numbers) or _OF_NETWORK.intersection(words):
        return True
    if _LOG_LINE.search(before if before.strip() else after):
        return True
    neighbours = _FOUR_NUMBERS.findall(f"{before[near:]} {after[:_NEAR_CHARS]}")
    unlike_versions = (neighbour for neighbour in neighbours if not _is_like_version(neighbour))
    return any(int(neighbour.partition(".")[0]) > _LARGEST_VERSION_PART for neighbour in unlike_versions)


def _label(before: str, words: list[str]) -> str | None:
    """Return the last of the `words` in `before` if it names what follows, as in `version is ` or `ip = "`."""
    label = next((word for word in reversed(words) if word not in _FILLERS), None)
    return label if label and _GAP.fullmatch(before.lower().rpartition(label)[2]) else None


def _is_like_version(numbers: str) -> bool:
    """Tell whether four numbers are as small as a version's usually are. About 1% of public addresses are too."""
    parts = list(map(int, numbers.split(".")))
    major, minor, patch, build = parts
    is_small = max(major, minor, patch) <= _LARGEST_VERSION_PART or max(major, minor) <= _LARGEST_VERSION_PART // 2
    return is_small or build == 0 or (major <= 9 and sum(part <= 9 for part in parts) >= 3)


def _is_in_path(before: str, after: str) -> bool:
    left, right = (_PATH_CHARACTERS.match(side) for side in (before[::-1], after))
    return bool(left and right and len(_PATH_SIGN.findall(f"{left[0][::-1]}0.0{right[0]}")) >= 2)
