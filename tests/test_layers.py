"""The rule in docs/architecture.md for which folder may include which."""

import re

import pytest

MAY_INCLUDE = {
    "proto": {"proto"},
    "runtime": {"proto", "runtime"},
    "client": {"proto", "client"},
    "server": {"proto", "runtime", "server"},
}


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_a_layer_includes_only_those_below_it(paths, layer):
    included = {
        (str(source.relative_to(paths.root)), folder)
        for source in (paths.root / layer).rglob("*")
        if source.suffix in (".c", ".cpp", ".h")
        for folder in re.findall(r'#include "(\w+)/', source.read_text())
        if (paths.root / folder).is_dir()
    }
    assert included
    assert {pair for pair in included if pair[1] not in MAY_INCLUDE[layer]} == set()
