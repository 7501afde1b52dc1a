"""Finds e-mail addresses, and tells them from logins, file names and products of matrices.

Each search starts at an `@` and looks a bounded way around it, so it takes linear time.
"""

import re
from collections.abc import Iterator

HINT = r"[\pL\pN_+-][@＠][\pL\pN][\pL\pN\pM._-]*\.\pL"

# An address ends where the script changes, since many languages put no space between it and the next word.
_LATIN = r"A-Za-zÀ-ÖØ-öø-ɏ\u0300-\u036f\u1e00-\u1eff"
_GREEK_AND_CYRILLIC = r"\u0386-\u052f"
_LABEL = rf"[0-9{_LATIN}{_GREEK_AND_CYRILLIC}][0-9_{_LATIN}{_GREEK_AND_CYRILLIC}-]{{0,62}}+"
_OTHER_LABEL = rf"[^\W0-9_{_LATIN}]{{1,20}}+"
_DOMAIN = re.compile(
    rf"@((?:{_LABEL}|{_OTHER_LABEL})\.(?:{_LABEL}\.){{0,7}}(?:xn--[a-z0-9]{{2,20}}|[A-Za-z]{{2,24}}|рф|бг|ελ))"
    r"(?![A-Za-z0-9@]|_++[A-Za-z0-9])"
)
_USER_REVERSED = re.compile(
    "|".join(
        rf"[0-9_.+-]{{0,32}}+[{letters}](?:[0-9_.%+{letters}-]|'(?=[ODod]\b)){{0,63}}"
        for letters in (_LATIN, _GREEK_AND_CYRILLIC)
    )
    + r"|[0-9_+-][0-9_.+-]{0,63}"
)
_ESCAPE = re.compile(r"[nrt]|u00[0-9a-fA-F]{2}")

# After these, and after any two letters, a name is a domain. Other endings count only in prose: in code,
# `x@w.weight` is a product of matrices.
_CLASSIC_DOMAINS = "com org net edu gov mil example"
_GENERIC_DOMAINS = """
    int info biz name pro dev app xyz online site tech email cloud blog shop store club live
    news mobi museum coop aero asia jobs travel cat eus gal scot berlin london paris nyc tokyo agency studio design
    digital media network systems solutions software engineering consulting group team global world space website
    social zone academy company services works life fun top vip art law health science ninja rocks codes tools link
    one page test invalid local localdomain
"""
_CLASSIC, _GENERIC = frozenset(_CLASSIC_DOMAINS.split()), frozenset(_GENERIC_DOMAINS.split())
_FILE_ENDING = re.compile("js|ts|gz|xz|rb|db|png|jpe?g|gif|svg|webp|css|json|html?|txt|tgz|service|socket|timer|target")
_CODE_BEFORE = re.compile(r"(?:[=*/$]|\w[(\[]|\breturn )[^\n\"'<\x80-\U0010ffff]*$", re.ASCII)
_URL_BEFORE = re.compile(r"://[\w.%+~-]*(?::[^\s/,\"'\x80-\U0010ffff]*)?$", re.ASCII)
_REPOSITORY = re.compile(r"@(?:git|ssh\.|bitbucket|codeberg)|@[\w.-]+[:/]")


def find_emails(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each e-mail address."""
    text = text.replace("＠", "@")
    for domain in _DOMAIN.finditer(text):
        at, labels = domain.start(), _without_next_sentence(domain[1].split("."))
        end = at + 1 + len(".".join(labels))
        before, after = text[max(at - 80, 0) : at], text[end : end + 1]
        user = _user(before, after)
        is_login = _URL_BEFORE.search(before) or (user == "git" and _REPOSITORY.match(text, at, end + 1))
        if user and not is_login and _is_domain(user, labels, before, after):
            yield at - len(user), end


def _without_next_sentence(labels: list[str]) -> list[str]:
    """Drop a last domain label that is really the next sentence's first word, as in `shop.com.Thanks`."""
    runs_on = len(labels) > 2 and len(labels[-1]) > 2 and labels[-1].istitle() and labels[-1].lower() not in _CLASSIC
    return labels[:-1] if runs_on and (labels[-2] in _CLASSIC or re.fullmatch("[a-z]{2}", labels[-2])) else labels


def _user(before: str, after: str) -> str:
    """Return the end of `before` that is a user name, which may be empty."""
    backwards = _USER_REVERSED.match(before[::-1])
    if not backwards or before.endswith("."):
        return ""
    user = backwards[0][::-1].rpartition("..")[2].lstrip(".%+-")
    if before.removesuffix(user).endswith("\\") and (escape := _ESCAPE.match(user)):
        return user[escape.end() :]
    return user.lstrip("_") if after == "_" else user  # Markdown's emphasis


def _is_domain(user: str, labels: list[str], before: str, after: str) -> bool:
    top = labels[-1].lower()
    if _FILE_ENDING.fullmatch(top):
        return False
    if top in _CLASSIC and labels[0] != "self":
        return True
    is_known = top in _CLASSIC or top in _GENERIC or len(top) == 2
    is_marked = (before.endswith(f"<{user}") and after == ">") or before.endswith(f"mailto:{user}")
    if is_marked or (is_known and after != "("):
        return True
    # What is left may be an attribute or a call, as in `y = x@w.to(device)`.
    return (len(user) > 2 or (is_known and len(labels[0]) > 2)) and not _CODE_BEFORE.search(before)
