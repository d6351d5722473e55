"""The folders use one another in one direction only, as docs/architecture.md lists."""

import re

import pytest
from conftest import TESTS

MAY_INCLUDE = {
    "base": (),
    "recording": ("base/",),
    "symbolizer": ("base/",),
    "gpu": ("base/", "sampler/agent/gpu_link.h"),
    "sampler": ("base/", "recording/", "symbolizer/", "gpu/messages.h"),
    "report": ("base/", "recording/", "symbolizer/", "embedded/"),
}


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_includes_point_one_way(folder):
    sources = [*(TESTS.parent / folder).rglob("*.h"), *(TESTS.parent / folder).rglob("*.cpp")]
    includes = {
        (source.name, header)
        for source in sources
        for header in re.findall(r'^#include "(.*)"', source.read_text(), re.MULTILINE)
    }
    allowed = (f"{folder}/", *MAY_INCLUDE[folder])

    assert includes
    assert [each for each in includes if not each[1].startswith(allowed)] == []
