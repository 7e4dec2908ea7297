"""The versions of Python that the project names are those for which `tools/checks/wheels.sh` looks for wheels."""

import re

import pytest

from tests.helpers import ROOT


@pytest.mark.parametrize(
    ("file", "claim"),
    [
        ("setup.py", 'python_requires=">=3.{first}"'),
        ("pyproject.toml", 'target-version = "py3{first}"'),
        ("README.md", "Python 3.{first} to 3.{last}"),
        ("docs/devices.md", "Python 3.{first} to 3.{last}"),
    ],
)
def test_only_checked_versions_of_python_are_named(file, claim):
    loop = re.search(r"for python in (.*);", (ROOT / "tools/checks/wheels.sh").read_text())[1]
    first, *_, last = re.findall(r"3\.(\d+)", loop)
    assert claim.format(first=first, last=last) in (ROOT / file).read_text(encoding="utf-8")
