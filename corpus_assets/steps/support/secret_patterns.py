"""Finds keys and tokens by the shapes that their providers give them. Both `re` and RE2 read these patterns."""

import re
from collections.abc import Iterator

_TOKENS = {
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
    "GitHub": r"gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,}",
    "GitLab": r"gl(?:pat|ptt|rt|dt)-[\w-]{20,}",
    "Google": r"AIza[\w-]{35}|GOCSPX-[\w-]{28}|ya29\.[\w-]{50,}",
    "Slack": r"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{20,}|hooks\.slack\.com/services/T\w{6,12}/B\w{6,12}/\w{20,}",
    "Stripe": r"[sr]k_(?:live|test)_[A-Za-z0-9]{20,}|whsec_[A-Za-z0-9]{32,}",
    "OpenAI and Anthropic": r"sk-(?:proj|svcacct|admin|ant|or)-[\w-]{40,}|sk-[A-Za-z0-9]{32,}",
    "Hugging Face": r"hf_[A-Za-z0-9]{34,}",
    "npm": r"npm_[A-Za-z0-9]{36,}",
    "PyPI": r"pypi-AgE[\w-]{50,}",
    "Docker": r"dckr_pat_[\w-]{27,}",
    "SendGrid": r"SG\.[\w-]{22}\.[\w-]{43}",
    "Twilio": r"SK[0-9a-f]{32}\b",
    "Shopify": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}",
    "DigitalOcean": r"do[opr]_v1_[0-9a-f]{64}",
    "Databricks": r"dapi[0-9a-f]{32}\b",
    "Telegram": r"[0-9]{8,10}:AA[\w-]{33}",
    "JWT": r"eyJ[\w-]{10,200}\.eyJ[\w-]{10,}\.[\w-]{20,}",
}
_TOKEN = r"(?:\b|\\n)(" + "|".join(_TOKENS.values()) + ")"
_KEY_START = r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
KEY_HINT = f"{_TOKEN}|{_KEY_START}"

# Between a key's lines there may be a program's quotes, escapes, commas and comment signs.
_GAP = r"""(?:\\[nr]|b?["']|\+(?=\s)|[\s,\\#*>]){0,80}+"""
_PRIVATE_KEY = re.compile(
    rf"{_KEY_START}(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,100}}+){{0,4}}"
    rf"(?:{_GAP}[A-Za-z0-9+/=]{{24,}}+)++(?:(?:{_GAP}[A-Za-z0-9+/=]++){{0,2}}{_GAP}-----END [A-Z0-9 ]{{1,40}}-----)?"
)


def find_keys(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each private key and provider's token. They may overlap."""
    yield from (key.span() for key in _PRIVATE_KEY.finditer(text))
    yield from (token.span(1) for token in re.finditer(_TOKEN, text, re.ASCII))
