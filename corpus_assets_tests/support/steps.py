"""Runs one step on some texts, without a build; and real text that every Python has."""

import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

import pyarrow as pa

from corpus_assets.steps.registry import parse_step

ENGLISH = """\
The river rose through the night, and by morning the lower road was under water.
People who live near the bank have seen this before, so they moved their cars to the hill.
A farmer said that the fields would be dry again within a week or two.
The school stayed open, although some children had to come by boat.
Engineers will inspect the old bridge when the level falls on Friday.
Until then, drivers are asked to take the longer way through the forest."""
GERMAN = """\
Der Fluss stieg in der Nacht, und am Morgen stand die untere Straße unter Wasser.
Wer nahe am Ufer wohnt, kennt das schon und brachte sein Auto auf den Hügel.
Ein Bauer sagte, die Felder seien spätestens nach zwei Wochen wieder trocken.
Die Schule blieb geöffnet, obwohl einige Kinder mit dem Boot kommen mussten.
Ingenieure prüfen die alte Brücke, sobald der Pegel am Freitag sinkt.
Bis dahin sollen Autofahrer den längeren Weg durch den Wald nehmen."""
CHINESE = """\
河水在夜里不断上涨，到了早晨，低处的道路已经被淹没了。住在河边的人以前见过这种情况，所以把汽车开到了山上。
一位农民说，田地在一两个星期之内就会重新变干。学校照常上课，不过有些孩子只能坐船来。
星期五水位下降以后，工程师将检查那座老桥。在此之前，请司机绕道从森林里走。"""
JAPANESE = """\
川の水は夜のうちに増え、朝には低い道路が水につかっていた。岸の近くに住む人々は、早めに車を丘の上へ移した。
ある農家は、畑は一、二週間で乾くだろうと話した。学校は開いていたが、船で通う子どももいた。
金曜日に水位が下がれば、技術者が古い橋を点検する。それまでは森を通る遠回りの道を使ってほしいという。"""
THAI = """\
น้ำในแม่น้ำเพิ่มสูงขึ้นตลอดคืน และในตอนเช้าถนนสายล่างก็จมอยู่ใต้น้ำ คนที่อาศัยอยู่ริมฝั่งจึงย้ายรถขึ้นไปบนเนินเขา
ชาวนาคนหนึ่งบอกว่าทุ่งนาจะแห้งอีกครั้งภายในสองสัปดาห์ โรงเรียนยังคงเปิดสอน แม้ว่าเด็กบางคนต้องมาทางเรือ
วิศวกรจะตรวจสอบสะพานเก่าเมื่อระดับน้ำลดลงในวันศุกร์ ระหว่างนี้ขอให้ผู้ขับขี่ใช้เส้นทางอ้อมผ่านป่า"""


def applied(step, texts, folder=Path(), **columns):
    """The step's result, as a list for each column."""
    operator = parse_step(step).located_in(folder)
    operator.ingredients()
    return operator.apply(pa.record_batch({"text": pa.array(texts, pa.large_string()), **columns})).to_pydict()


def details(step, texts, folder=Path(), **columns):
    """For each text, why the step removes it, or None."""
    return applied(step, texts, folder, **columns)["_removal"]


def measures(name, texts, **settings):
    return applied({name: settings | {"annotate": True}}, texts)


def manual_sections(chars=1500):
    """Python's language reference, cut at blank lines into documents of about `chars`."""
    sections = [""]
    for paragraph in dict.fromkeys("\n\n".join(topics.values()).split("\n\n")):
        sections[-1] += paragraph + "\n\n"
        sections += [""] * (len(sections[-1]) > chars)
    return sections[:-1]


@cache
def library_files():
    """The top-level modules of the standard library, by name."""
    return {file.name: file.read_text("utf-8") for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))}
