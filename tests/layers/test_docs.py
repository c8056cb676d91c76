import re

from spherical import layers
from tests.conftest import ROOT

PAGE = (ROOT / "docs/layers.md").read_text("utf-8")


def test_the_examples_run():
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assert names["features"].shape == (5, 12)


def test_the_table_gives_each_layers_module():
    rows = dict(re.findall(r"^\| `([A-Z]\w+)` \|.*\| `(\w+)` \|$", PAGE, re.MULTILINE))
    homes = {name: getattr(layers, name).__module__.split(".")[-1] for name in dir(layers)}
    assert rows == {name: home for name, home in homes.items() if home != "types"}
