"""`pii` and `secrets`, on planted values and on real code."""

import random
import re
import string

import pytest

from benchmarks.curation.planted import plants
from benchmarks.curation.private_data import KINDS, caught
from corpus_assets_tests.support.steps import applied, library_files, measures

TOKEN = "ghp_" + "a1B2c3" * 6


@pytest.mark.parametrize("step", KINDS)
def test_planted_values_go_and_look_alikes_stay(step):
    found = caught(step, plants(200, seed=1), list(library_files().values()))
    assert found["look-alikes"] == 0
    assert {kind: found[kind] for kind in KINDS[step] if found[kind] < 194} == {}


def test_in_the_standard_library_only_addresses_change():
    code = list(library_files().values())
    assert applied("secrets", code)["text"] == code
    pairs = [
        pair
        for before, after in zip(code, applied("pii", code)["text"], strict=True)
        for pair in zip(before.split("\n"), after.split("\n"), strict=True)
    ]
    changed = [before for before, after in pairs if before != after]
    assert len(changed) > 20
    assert [line for line in changed if not re.search(r"\w@\w|\d+\.\d+\.\d+\.\d+|2\w{3}:\w*:", line)] == []
    assert [line for line in changed if re.match(r"\s*@|.*version\W+\d", line)] == []


def test_pii_replaces_exactly_the_addresses_and_counts_them():
    text = "Mail o'neil (Ann.O'Neil+x@mail.example.com), é.b@exämple.fr; 8.8.8.8:53, [2a03:2880::face]:80, 10.0.0.1."
    result = applied("pii", [text, "none"])
    expected = "Mail o'neil (email@example.com), email@example.com; 192.0.2.1:53, [2001:db8::1]:80, 10.0.0.1."
    assert (result["text"], result["_count_emails"], result["_count_ips"]) == ([expected, "none"], [2, 0], [2, 0])
    assert applied("pii", [expected])["_count_emails"] == [0]
    assert measures("pii", [text]) == {"text": [text], "pii_emails": [2], "pii_ips": [2]}
    own = applied({"pii": {"ips": False, "email_replacement": r"<\1>"}}, ["a@b.org 8.8.8.8"])
    assert own["text"] == [r"<\1> 8.8.8.8"]


def test_a_secret_is_replaced_or_takes_its_document_along():
    texts = [f'api_key = "{TOKEN}"  # ours', "x = 1"]
    assert applied("secrets", texts)["text"] == ['api_key = "<SECRET>"  # ours', "x = 1"]
    removed = applied({"secrets": {"remove": True}}, texts)
    assert removed["_removal"] == ["secrets 1 > 0", None] and TOKEN not in removed["text"][0]
    assert measures("secrets", texts) == {"text": texts, "secrets": [1, 0]}


def test_overlapping_finds_leave_no_part_behind():
    assert applied("secrets", [f"api_key={TOKEN}_and_9_More_7x1Z"])["text"] == ["api_key=<SECRET>"]


def wrongly_edited(step, lines, replacement):
    """Return what the step makes of each line where it does not replace exactly the parts between ⟦ and ⟧."""
    found = applied(step, [re.sub("[⟦⟧]", "", line) for line in lines])["text"]
    return [text for text, line in zip(found, lines, strict=True) if text != re.sub("⟦.*?⟧", replacement, line)]


def test_a_public_address_goes_whatever_words_stand_before_it():
    starts = ["Our name servers are at", "servers:", "Android", "After the conversion", "the build server is", "avoid"]
    starts += ["The new version is hosted at", "release", "In this section, use", "University network", "服务器在"]
    lines = [f"{start} ⟦{address}⟧ now." for start in starts for address in ("93.184.216.34", "151.101.1.69")]
    lines += [
        "shop.example/⟦93.184.216.34⟧:443",
        "if peer==⟦93.184.216.34⟧",
        r"'a\n⟦93.184.216.34⟧'",
        "是⟦93.184.216.34⟧。",
    ]
    assert wrongly_edited("pii", lines, "192.0.2.1") == []


@pytest.mark.parametrize("address", ["23.21.14.5", "5.9.10.11", "13.107.4.0", "3.8.120.77"])
def test_an_address_with_small_parts_goes_where_its_line_shows_what_it_is(address):
    lines = [
        '§ - - [10/Oct/2023:13:55:36 +0000] "GET / HTTP/1.1" 200',
        "§ - frank [10/Oct/2023:13:55:36 +0000]",
        "Failed password for root from § port 22",
        "2024-05-01 12:00:07 INFO accepted §",
        "2024-05-01T12:00:07Z § 200 0.013",
        '§ "GET /index.html"',
        "IP §.443 > 10.0.0.1.5000: Flags",
        "Our name servers are § and ⟦93.184.216.34⟧",
        "[§, ⟦93.184.216.34⟧]",
        "The Android client at § asked",
        "Update the IP address: §",
        "remoteAddr = '§'",
        "www IN A §",
        "§:8080",
        "§ logged in",
        "root@§",
    ]
    assert wrongly_edited("pii", [line.replace("§", f"⟦{address}⟧") for line in lines], "192.0.2.1") == []


def test_versions_sections_and_paths_stay():
    lines = [
        "server version 5.1.2.3",
        'AssemblyVersion("45.2.33.7")',
        "バージョン 45.2.33.7",
        "Upgrade the server to 2.4.1.3",
        "ghostscript 9.5.1.2",
        "deps: update V8 to 8.9.255.19",
        "12:00:07 installed binutils 2.10.0.24-1",
        "Chrome/120.0.60.71",
        "3.43.1.5 Why does the test fail?",
        "OID 2.5.29.37",
        '<path d="M6.8 3.4c.9-.3 2.6-.1 53.141.88.47 1.01-.75 2.3z"/>',
    ]
    assert wrongly_edited("pii", lines, "") == []


def test_an_email_address_goes_and_the_words_that_touch_it_stay():
    touching = [
        ("请发邮件到", "或访问www.shop.example了解详情。"),
        ("访问https://shop.example或写信给", "谢谢"),
        ("お問い合わせは", "までお願いします。shop.example"),
        ("ติดต่อที่", "หรือดูที่www.shop.example"),
        ("문의는", "으로.www.shop.example"),
        ("联系方式(", ")"),
        ("راسلنا", "اليوم"),
        ("пишите", " сюда"),
        ("Write to ", "(the front desk)"),
        ("Ann Lee ", "(555) 010-0199"),
        ("_", "_"),
        (r"\u003c", r"\u003e"),
        ("https://shop.example?from=", "&page=2"),
    ]
    addresses = ["desk@shop.example", "jo@shop.de", "10086@mail.shop.com", "a.b＠shop.co.jp", "git@shop.org"]
    lines = [f"{before}⟦{address}⟧{after}" for before, after in touching for address in addresses]
    lines = [line for line in lines if "пишите⟦1" not in line]  # digits could end a Cyrillic user name
    lines += ["⟦иван@почта.рф⟧", "⟦info@例子.com⟧", "⟦ann@shop.com⟧.Thanks", "⟦ann@cs.uni.Edu⟧", "Ann <⟦me@ann.bio⟧>"]
    assert wrongly_edited("pii", lines, "email@example.com") == []


def test_products_of_matrices_and_logins_stay():
    lines = ["y = x@w.to(device)", "out = inputs@self.net(x)", "Q@np.eye(3)", "A@b.mm(c)", "ssh://ann@shop.example/"]
    lines += ["git@code.shop.org:tools.git", "redis://:a#b@cache.shop.com"]
    assert wrongly_edited("pii", lines, "") == []


def test_a_password_in_a_url_goes_with_or_without_a_user():
    starts = ["redis://", "rediss://default", "amqp://", "mongodb+srv://", "smtp://ann@shop.example"]
    passwords = ["q7Lx2Vb9Rt4Km1Zc", "s3cr3t", "p@ss:w0rd!", "a$9#Kq%2F^x", "Zk3/Qp8+vB2xLm9Tt4=", "qhzmwkdtrplvxcgb"]
    ends = ["cache.example:6379/0", "[::1]", "${HOST}/db?app=a@b"]
    lines = [f'URL = "{start}:⟦{password}⟧@{end}"' for start in starts for password in passwords for end in ends]
    placeholders = ["password", "${REDIS_PASSWORD}", "{password}", "<password>", "$PASS_1", "%(password)s", "********"]
    lines += [f"redis://:{placeholder}@cache.example" for placeholder in placeholders]
    lines += ["https://shop.example:8443/users/a1B2c3@x", "http://shop.example:80?to=ann1@shop.example"]
    assert wrongly_edited("secrets", lines, "<SECRET>") == []


@pytest.mark.parametrize(
    "line",
    [
        "SECRET_KEY = '⟦django-insecure-§⟧'",
        '{"client_secret": "⟦§⟧", "id": 1}',
        r'"{\"apiKey\":\"⟦§⟧\"}"',
        'db_password: str = "⟦§⟧"',
        "export AUTH_TOKEN=⟦§a⟧\nexport A=1",
        "  secret_key_base: ⟦§a⟧  # ours",
    ],
)
@pytest.mark.parametrize("marks", ["", "~._-", "!@#$%^&*(-_=+)"])
def test_a_random_value_goes_whole_with_its_punctuation(line, marks):
    rng = random.Random(0)
    alphabets = [string.ascii_lowercase + string.digits + marks, string.ascii_letters + string.digits + marks]
    lines = [line.replace("§", "".join(rng.choices(rng.choice(alphabets), k=rng.randint(24, 50)))) for _ in range(300)]
    assert len(wrongly_edited("secrets", lines, "<SECRET>")) <= 6


def test_a_secret_ends_where_its_field_does_and_code_stays():
    lines = [
        "https://shop.example/?api_key=⟦q7Lx2Vb9Rt4Km1Zc⟧&q=river",
        "AccountKey=⟦q7Lx2Vb9Rt4Km1Zc==⟧;EndpointSuffix=shop.example",
        "curl -H 'Authorization: Bearer ⟦q7Lx2Vb9Rt4Km1Zc⟧'",
        "https://⟦q7Lx2Vb9Rt4Km1Zc5Hw8⟧@code.shop.example/tools.git",
        '{"NextToken": "q7Lx2Vb9Rt4Km1Zc", "pattern": "secret:[a-zA-Z0-9/_+=.@-]{1,512}"}',
        "connect(password=⟦q7Lx2Vb9Rt4K⟧)",
        "密钥是API key: ⟦q7Lx2Vb9Rt4Km1Zc⟧。",
        "secret = b64.b64decode(k[0:16]+k2[4])",
        "private_key = MLDSA44Ed25519PrivateKey(\n",
        "private_key: MLDSA44Ed25519PrivateKey,",
        'api_key = "${OAUTH2_V3_API_KEY_1}"',
        'token = "<|reserved_special_token_250|>"',
        'secret = "prod/db-2024/eu-west-1"',
    ]
    assert wrongly_edited("secrets", lines, "<SECRET>") == []


@pytest.mark.parametrize("line", ["requirepass {}", "login --token {} now", "<password>{}</password>"])
def test_a_secret_after_a_directive_an_option_or_a_tag_is_replaced(line):
    assert applied("secrets", [line.format("q7Zr2LmX9vKd4TbW8nYc")])["text"] == [line.format("<SECRET>")]
