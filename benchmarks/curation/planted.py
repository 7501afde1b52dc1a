"""Made-up addresses and keys, and look-alikes that are neither, in the lines that they are usually found in."""

import base64
import ipaddress
import json
import random
import re
import string
import textwrap
import uuid
from collections.abc import Callable
from typing import NamedTuple

_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "_-",
    "b": string.ascii_letters + string.digits + "+/",
    "U": string.ascii_uppercase + "234567",
    "l": string.ascii_lowercase,
    "h": "0123456789abcdef",
    "d": string.digits,
}
# `<a36>` stands for 36 characters of the alphabet `a`, and § for the planted value.
_TOKENS = """
    AKIA<U16> ASIA<U16> ghp_<a36> gho_<a36> github_pat_<a22>_<a59> glpat-<u20> AIza<u35> GOCSPX-<u28> ya29.<u120>
    xoxb-<d12>-<d13>-<a24> hooks.slack.com/services/T<U8>/B<U10>/<a24> sk_live_<a24> rk_test_<a99> whsec_<a32> sk-<a48>
    sk-proj-<u156> sk-ant-api03-<u95> hf_<a34> npm_<a36> pypi-AgE<u150> dckr_pat_<u27> SG.<u22>.<u43> SK<h32>
    shpat_<h32> dop_v1_<h64> dapi<h32> <d10>:AA<u33> eyJ<u33>.eyJ<u70>.<u43>
"""
_TOKEN_LINES = ['client = Client("§")', "export TOKEN=§", "  token: '§'", '{"auth":"Bearer §"}', "My key is §, thanks"]
_EMAILS = "<l6>@<l7>.com <l4>.<l8>@<l5>.co.uk <l5>+<l4>@mail.<l6>.org <l3>_<d2>@<l4>-<l4>.de <l7>@<l6>.photography"
_EMAIL_LINES = ["Write to §.", "Author: A. Name <§>", 'email = "§"', "[us](mailto:§)", "(§), or call", "请联系§谢谢"]
_IP_LINES = ['§ - - "GET / HTTP/1.1" 200', 'HOST = "§"', "The request came from §.", "ssh root@§", "allow §;"]
_HARMLESS = [
    *('__version__ = "<v>"', "numpy==<v>", "Fixed in <v>.", "lib-<v>.tar.gz", "Chrome/1<d2>.0.<d4>.<d2>", "v<v>"),
    *("<v>. Scope", "OID = '1.3.6.1.<d1>.<d2>'", "10.<d1>.<d1>.<d1>", "192.168.0.<d1>", "127.0.0.1", "fe80::<h4>"),
    *("@<l5>.route('/')", "    @<l8>.setter", "y = x@<l4>.weight", "a@b.T", "logo@2x.png", "react@18.2.<d1>"),
    *("git@github.com:<l5>/<l5>.git", "rows[2<d3>::3]", "12:<d2>:<d2>", "<h2>:<h2>:<h2>:<h2>:<h2>:<h2>"),
    *("commit <h40>", 'sha256 = "<h64>"', '"integrity": "sha512-<b86>=="', "md5: <h32>", "id = '<uuid>'"),
    *('api_key = os.environ["<U12>"]', 'API_KEY = "your-api-key-goes-here-please"', "secret = load_<l9>_<l9>_v2()"),
    *('MARK = "-----BEGIN PRIVATE KEY-----"', "task-<h32>", "postgres://user:password@localhost/db"),
]


class Plant(NamedTuple):
    kind: str
    line: str
    value: str  # the part of the line that must go; empty for a look-alike


def _filled(shape: str, rng: random.Random) -> str:
    shape = shape.replace("<v>", ".".join(str(rng.randint(low, 12)) for low in (1, 0, 0, 0)))
    shape = shape.replace("<uuid>", str(uuid.UUID(int=rng.getrandbits(128))))
    return re.sub(r"<(\w)(\d+)>", lambda part: "".join(rng.choices(_ALPHABETS[part[1]], k=int(part[2]))), shape)


def _public_ipv4(rng: random.Random) -> str:
    while not (address := ipaddress.IPv4Address(rng.getrandbits(32))).is_global or address.is_multicast:
        pass
    return str(address)


def _private_key(rng: random.Random) -> Plant:
    kind, body = rng.choice(["", "RSA ", "EC ", "OPENSSH "]), base64.b64encode(rng.randbytes(rng.randint(100, 1200)))
    lines = [
        f"-----BEGIN {kind}PRIVATE KEY-----",
        *textwrap.wrap(body.decode(), 64),
        f"-----END {kind}PRIVATE KEY-----",
    ]
    spellings = ["\n".join(lines), json.dumps("\n".join(lines)), " +\n".join(f'    "{line}\\n"' for line in lines)]
    return Plant("private keys", rng.choice(spellings), lines[-3])


def plants(count: int, seed: int) -> list[Plant]:
    """`count` of each kind."""
    rng = random.Random(seed)

    def placed(kind: str, lines: list[str], make: Callable[[], str]) -> list[Plant]:
        values = [make() for _ in range(count)]
        return [Plant(kind, rng.choice(lines).replace("§", value), value) for value in values]

    def one_of(shapes: str) -> Callable[[], str]:
        return lambda: _filled(rng.choice(shapes.split()), rng)

    assigned = ['aws_secret_access_key = "§"', "API_KEY=§", '"client_secret": "§",', "AccountKey=§;"]
    return [
        *placed("e-mail addresses", _EMAIL_LINES, one_of(_EMAILS)),
        *placed("IPv4 addresses", _IP_LINES, lambda: _public_ipv4(rng)),
        *placed("IPv6 addresses", _IP_LINES, one_of("2a0<d1>:<h4>:<h3>::<h4> 260<d1>" + ":<h4>" * 7)),
        *placed("providers' tokens", _TOKEN_LINES, one_of(_TOKENS)),
        *placed("assigned keys", assigned, one_of("<b40> <h32> <a32> <b86>==")),
        *placed("passwords in URLs", ['DB = "postgres://app:§@db/main"'], one_of("<a16>")),
        *(_private_key(rng) for _ in range(count)),
        *(Plant("look-alikes", _filled(rng.choice(_HARMLESS), rng), "") for _ in range(count * 7)),
    ]
