"""The manual is true: its generated pages are current, its links lead somewhere and its examples run."""

import doctest
import re
import shlex
import shutil

import numpy as np
import pytest
import torch

import gcd_core
from docs import generate
from gcd_core import methods
from gcd_core.cli.commands import build_parser
from gcd_core.settings import catalogue, stored
from tests.support import QUICK, ROOT, by_class, write_images

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def test_the_generated_files_are_current():
    assert catalogue.FILE.read_text(encoding="utf-8") == generate.catalogue_text(), "run `make docs`"
    assert (ROOT / "docs/settings.md").read_text(encoding="utf-8") == generate.settings_page(), "run `make docs`"


def test_a_new_setting_has_a_value_for_stored_runs():
    """Or else it must have no effect on them, as `weighing` has none with one backbone."""
    for name, method in catalogue.built_in().items():
        if earlier := stored.format_1_defaults(name, "short"):
            assert method.defaults.keys() - earlier.keys() - {"weighing"} <= stored.BEFORE.keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_the_commands_parse():
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    commands = re.findall(r"^gcd-explorer (.*)", text, re.MULTILINE)
    assert len(commands) > 8
    for command in commands:
        build_parser().parse_args(shlex.split(command, comments=True))


@pytest.mark.parametrize(
    "public",
    [getattr(module, name) for module in (gcd_core, methods) for name in module.__all__],
    ids=lambda public: public.__name__,
)
def test_every_public_name_has_an_example_that_runs(public, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    features = np.repeat(np.eye(3, 16), 20, axis=0) + np.random.default_rng(0).normal(0, 0.1, (60, 16))
    given = {"features": features, "labels": ["cat"] * 3 + [None] * 17 + ["dog"] * 3 + [None] * 37}
    names = vars(methods) | vars(gcd_core) | given | {"np": np, "torch": torch}
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, public.__name__, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("name", ["python.md", "own-method.md"])
def test_the_python_examples_run(name, tmp_path, monkeypatch):
    """Each page as one script, on four colours, with the tiny backbone and short training."""
    from gcd_core.settings import schema

    def quickly(kind, title, overrides, *rest, fill_in=schema.fill_in):
        quick = {name: value for name, value in QUICK.items() if name in kind.by_name()}
        return fill_in(kind, title, {**quick, **overrides}, *rest)

    monkeypatch.setattr(schema, "fill_in", quickly)
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path / "photos", lambda colour, number: f"{colour}{number}.png")
    write_images(tmp_path / "next-month", by_class, per_class=2, seed=1)
    write_images(tmp_path / "birds", by_class)
    (tmp_path / "labels.csv").write_text("image,label\nred0.png,red\nblue0.png,blue\n")
    shutil.copy(ROOT / "examples/my_method.py", tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    exec("\n".join(blocks(ROOT / "docs" / name, "python")), {"__name__": "example"})
    assert list((tmp_path / "runs").glob("*/summary.json"))
