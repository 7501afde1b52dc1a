"""`pii` and `secrets`, on planted values and on real code."""

import re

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
