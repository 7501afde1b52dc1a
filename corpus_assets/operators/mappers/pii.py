"""The step `pii`."""

import ipaddress
import re
from collections.abc import Iterator

import pyarrow as pa

from corpus_assets.operators.protocol import COUNT, TEXT, Operator, with_columns
from corpus_assets.operators.support.spans import Span, replace_spans

# Each search starts at a literal character and looks a bounded way around it, so it is fast and takes linear time.
_EMAIL_HINT = r"[\pL\pN_+-]@[\pL\pN][\pL\pN.-]*\.[\pL]"
_DOMAIN = re.compile(r"@((?:[^\W_][\w-]{0,62}+\.){1,8}([A-Za-z]{2,24}))(?![A-Za-z0-9_(@])")
_LOCAL_PART_REVERSED = re.compile(r"[A-Za-z0-9_+\-\u00c0-\u052f](?:[A-Za-z0-9_.%+\-\u00c0-\u052f]|'(?=[OD]\b)){0,63}")
# After these, and after any two letters, a name is a domain. Other endings count only in prose: in code,
# `x@w.weight` is a product of matrices.
_GENERIC_DOMAINS = """
    com org net edu gov mil int info biz name pro dev app xyz online site tech email cloud blog shop store club live
    news mobi museum coop aero asia jobs travel cat eus gal scot berlin london paris nyc tokyo agency studio design
    digital media network systems solutions software engineering consulting group team global world space website
    social zone academy company services works life fun top vip art law health science ninja rocks codes tools link
    one page
"""
_GENERIC = frozenset(_GENERIC_DOMAINS.split())
_FILE_ENDING = re.compile("js|ts|gz|xz|rb|db|png|jpe?g|gif|svg|webp|css|json|html?|txt|tgz|service|socket|timer|target")
_CODE_BEFORE = re.compile(r"(?:[=*/$]|\w[(\[]|\breturn )[^\n\"'<]*$")
_URL_BEFORE = re.compile(r"://[^\s/]*$")

_IP_HINT = r"[0-9]\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]|[23][0-9a-fA-F]{3}:[0-9a-fA-F]{1,4}:"
_IPV4_TAIL = re.compile(r"\.(?<=[0-9]\.)[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}(?![A-Za-z0-9_]|[.+][A-Za-z0-9]|-[A-Za-z])")
_IPV4_HEAD = re.compile(r"(?<![A-Za-z0-9_.])(?<![A-Za-z]-)[0-9]{1,3}$")
_IPV6_TAIL = re.compile(r":(?<=(?<![A-Za-z0-9_.])[23][0-9a-fA-F]{3}:)[0-9a-fA-F:]{2,34}[0-9a-fA-F](?![A-Za-z0-9_])")
_VERSION_BEFORE = re.compile(
    r"(?:vers|\bver\b|release|build|firmware|section|chapter|clause|oid\b|identifier|§)[^\n,;]{0,16}$|[<>~!=]=$|[a-z]/$",
    re.IGNORECASE,
)
_NETWORK_NEAR = re.compile(
    r"(?<![a-z])(?:ip|ipv4|ips|dns|ping|ssh|inet)(?![a-z])|addr|host|server|gateway|resolver|proxy|connect|://$",
    re.IGNORECASE,
)
_LARGEST_VERSION_PART = 31
_RESOLVERS = ("8.8.8.8", "8.8.4.4", "9.9.9.9", "1.1.1.1")


class Pii(Operator):
    """Replaces e-mail addresses and public IP addresses by ones that are reserved for examples."""

    emails: bool = True
    ips: bool = True
    email_replacement: str = "email@example.com"
    ipv4_replacement: str = "192.0.2.1"
    ipv6_replacement: str = "2001:db8::1"
    annotate: bool = False

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        texts, counts = batch[TEXT], {}
        if self.emails:
            texts, counts["emails"] = replace_spans(texts, _EMAIL_HINT, self.find_emails)
        if self.ips:
            texts, counts["ips"] = replace_spans(texts, _IP_HINT, self.find_ips)
        if self.annotate:
            return with_columns(batch, {f"pii_{kind}": values for kind, values in counts.items()})
        return with_columns(batch, {TEXT: texts} | {COUNT + kind: values for kind, values in counts.items()})

    def find_emails(self, text: str) -> Iterator[Span]:
        for domain in _DOMAIN.finditer(text):
            at, top = domain.start(), domain[2].lower()
            before = text[max(at - 80, 0) : at]
            local = _LOCAL_PART_REVERSED.match(before[::-1])
            if not local or _FILE_ENDING.fullmatch(top):
                continue
            name = local[0][::-1].rpartition("..")[2].lstrip(".%+-")
            if before[: -len(name)].endswith("\\") and name[:1] in "nrt":  # an escape in a string
                name = name[1:]
            is_login = name == "git" or _URL_BEFORE.search(before)
            is_domain = top in _GENERIC or len(top) == 2 or (len(name) > 2 and not _CODE_BEFORE.search(before))
            if name and is_domain and not is_login and name + domain[0] != self.email_replacement:
                yield at - len(name), domain.end(), self.email_replacement

    def find_ips(self, text: str) -> Iterator[Span]:
        for tail in _IPV4_TAIL.finditer(text):
            head = _IPV4_HEAD.search(text, max(tail.start() - 3, 0), tail.start())
            if head and _is_public(head[0] + tail[0]) and not _is_version(text, head.start(), tail.end()):
                yield head.start(), tail.end(), self.ipv4_replacement
        for tail in _IPV6_TAIL.finditer(text):
            address = text[tail.start() - 4 : tail.end()]
            # With two groups, as in `rows[2000::3]`, it is more likely a slice.
            if sum(map(bool, address.split(":"))) > 2 and _is_public(address):
                yield tail.start() - 4, tail.end(), self.ipv6_replacement


def _is_public(spelled: str) -> bool:
    try:
        address = ipaddress.ip_address(spelled)
    except ValueError:
        return False
    return address.is_global and not address.is_multicast


def _is_version(text: str, start: int, end: int) -> bool:
    """Whether four numbers are a version, section or OID: by the words before them, or else because they are small."""
    parts = list(map(int, text[start:end].split(".")))
    before = text[max(start - 40, 0) : start].rpartition("\n")[2]
    if _VERSION_BEFORE.search(before):
        return True
    version_like = max(parts[:3]) <= _LARGEST_VERSION_PART or parts[3] == 0
    return version_like and text[start:end] not in _RESOLVERS and not _NETWORK_NEAR.search(before)
