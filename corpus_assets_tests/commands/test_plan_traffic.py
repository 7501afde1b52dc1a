"""`corpus plan` estimates the requests and bytes that a build's remote places will see."""

import pytest

from corpus_assets.commands.plan.plan import make_plan
from corpus_assets.runtime.progress import Observer
from corpus_assets.stages.context import Context
from corpus_assets_tests.support.project import thread_workers
from corpus_assets_tests.support.text import documents


def traffic(project, **settings):
    return make_plan(Context.of(project.configure(**settings), thread_workers(), Observer()), False).traffic


def test_a_local_build_has_no_traffic(project):
    project.write("a/0.jsonl", documents(20))
    assert traffic(project) == {}


@pytest.mark.slow
def test_the_estimate_for_remote_inputs_is_near_what_a_build_asks_for(bucket, project):
    for number in range(8):
        project.write(f"a/{number}.jsonl", documents(40, number))
    project.source(files=bucket.upload(project.folder / "a", "inputs") + "/*.jsonl").stage("cleaned_text")
    counted, downloaded = bucket.proxy.requests.total(), bucket.proxy.moved["down"]
    estimates = traffic(project)
    assert list(estimates) == ["inputs"]
    assert counted / 2 < estimates["inputs"].reads < counted * 2
    assert downloaded / 2 < estimates["inputs"].downloaded <= downloaded


@pytest.mark.slow
def test_the_work_is_stored_with_the_output_unless_it_has_a_place_of_its_own(bucket, project):
    project.write("a/0.jsonl", documents(20))
    assert list(traffic(project, work=f"{bucket.url}/work")) == ["work"]
    assert list(traffic(project, work="local", output=f"{bucket.url}/out")) == ["output"]
    assert list(traffic(project, work=None)) == ["work", "output"]
