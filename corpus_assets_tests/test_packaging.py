"""What pyproject.toml admits. `.ci/lowest` tests the lower bounds."""

import tomllib
from importlib.metadata import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet


def test_every_python_that_we_admit_is_admitted_by_the_dependencies():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    ours = list(SpecifierSet(project["requires-python"]).filter(f"3.{minor}" for minor in range(30)))
    for requirement in map(Requirement, project["dependencies"]):
        if not requirement.marker:
            theirs = SpecifierSet(metadata(requirement.name).get("Requires-Python", ""))
            assert list(theirs.filter(ours)) == ours, requirement.name
