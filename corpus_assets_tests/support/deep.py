"""`corpus verify --deep`, in the test's own process."""

from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.runner import Runner
from corpus_assets.stages.verify.deep import check_deep
from corpus_assets_tests.support.project import thread_workers
from corpus_assets_tests.support.released_generations import ReleasedGenerations


def deep_findings(folder):
    return check_deep(Runner(thread_workers(), Observer()), folder)


class DeeplyVerified(ReleasedGenerations):
    def check(self, built):
        assert not deep_findings(built.folder).failures
