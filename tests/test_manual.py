"""The manual is true: its generated pages are current, its links lead somewhere and its examples run."""

import argparse
import doctest
import importlib
import inspect
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from numpydoc.docscrape import NumpyDocString

import gcd_core
from docs.scripts import generate, python
from gcd_core import methods
from gcd_core.cli import main
from gcd_core.cli.commands import build_parser
from gcd_core.settings import catalogue, schema, stored
from tests.objects.scenes import write_scenes
from tests.support import COLOURS, QUICK, ROOT, by_class, write_images
from tests.workflows.test_importing import simgcd_state

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def title(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    """The language and the text of each block of code that a reader would run."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def test_the_generated_files_are_current():
    for path, text in generate.texts().items():
        assert path.read_text(encoding="utf-8") == text, "Run `make generated`."


def test_a_new_setting_has_a_value_for_stored_runs():
    """Or else it must have no effect on them, as `weighing` has none with one backbone."""
    for name, method in catalogue.built_in().items():
        if earlier := stored.format_1_defaults(name, "short"):
            assert method.defaults.keys() - earlier.keys() - {"weighing"} <= stored.BEFORE.keys()


@pytest.mark.parametrize("page", PAGES, ids=title)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_the_code_names_only_pages_that_exist():
    sources = [
        path for folder in ("gcd_core", "gcd_app", "pages", "benchmarks") for path in (ROOT / folder).rglob("*.py")
    ]
    named = {name for path in sources for name in re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8"))}
    assert named and [name for name in named if not (ROOT / name).is_file()] == []


@pytest.mark.parametrize("name, public", [each[1:] for each in python.public() if inspect.isfunction(each[2])])
def test_a_docstring_gives_every_parameter_and_the_result(name, public):
    doc, signature = NumpyDocString(inspect.cleandoc(public.__doc__)), inspect.signature(public)
    described = {word for each in doc["Parameters"] for word in re.findall(r"\w+", each.name or each.type)}
    assert signature.parameters.keys() - {"self"} <= described
    assert doc["Returns"] or signature.return_annotation is None


@pytest.mark.parametrize(
    "public",
    [getattr(module, name) for module in (gcd_core, methods) for name in module.__all__],
    ids=lambda public: public.__name__,
)
def test_every_public_name_has_an_example_that_runs(public, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    features = np.repeat(np.eye(3, 16), 20, axis=0) + np.random.default_rng(0).normal(0, 0.1, (60, 16))
    given = {"features": features, "labels": ["cat"] * 3 + [None] * 17 + ["dog"] * 3 + [None] * 37}
    names = {name: thing for _, name, thing in python.public()} | given | {"np": np, "torch": torch}
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, public.__name__, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


def write_inputs(code):
    """Made-up stand-ins for the reader's own files, under the names that the how-to pages give them."""
    write_images(Path("photos"), lambda colour, number: f"{colour}{number}.png")
    write_images(Path("next-month"), lambda colour, number: f"{colour}{number}.png", per_class=2, seed=1)
    write_images(Path("birds"), by_class)
    rows = [
        f"{colour}{number}.png,{colour * (number == 0 and colour in ('red', 'blue'))},site {number % 2}"
        for colour in COLOURS
        for number in range(12)
    ]
    Path("labels.csv").write_text("\n".join(["image,label,site", *rows]))
    shutil.copy(ROOT / "examples/my_method.py", ".")
    torch.save({"model": simgcd_state()}, "model.pt")
    for seed, (frames, boxes) in enumerate([("frames", "detections.json"), ("june", "june.json")]):
        survey = write_scenes(Path(f"survey-{seed}"), per_site=4, seed=seed)
        (survey / "frames").rename(frames)
        (survey / "detections.json").rename(boxes)
    Path("cells").mkdir()
    for at, stains in enumerate(np.random.default_rng(0).integers(0, 4096, (12, 4, 20, 20), dtype=np.uint16)):
        tifffile.imwrite(f"cells/{at}.tif", stains, imagej=True, metadata={"axes": "CYX"})
    if "runs/photos" in code and "--out runs/photos" not in code:
        review = gcd_core.Review(gcd_core.discover("photos", "runs/photos", labels="labels.csv"))
        review.answer({image: image.rstrip("0123456789.png") for image in review.ask(4)})
        review.answer({image: image.rstrip("0123456789.png") for image in review.spot_check(10, seed=0)})


class Parsed(Exception):
    pass


def check_benchmark(module, arguments, monkeypatch):
    """A benchmark takes hours, so it is stopped once it has accepted its arguments."""

    def parse_and_stop(parser, parse=argparse.ArgumentParser.parse_args):
        raise Parsed(parse(parser, arguments))

    with monkeypatch.context() as patch, pytest.raises(Parsed):
        patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        importlib.import_module(module).main()


def run_command(words, monkeypatch):
    match words:
        case ["gcd-explorer", "app", *_]:
            build_parser().parse_args(words[1:])
        case ["gcd-explorer", *arguments] | ["torchrun", _, _, "-m", "gcd_core", *arguments]:
            assert main(arguments) == 0, words
        case ["python", "-m", module, *arguments]:
            check_benchmark(module, arguments, monkeypatch)
        case ["python", script]:
            runpy.run_path(str(ROOT / script), run_name="__main__")
        case ["make", target]:
            subprocess.run(["make", "--dry-run", target], cwd=ROOT, check=True, capture_output=True)
        case _:
            pytest.fail(f"This test does not know how to run {words}.")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=title)
def test_a_pages_commands_and_examples_run_in_their_order(page, tmp_path, monkeypatch):
    """With the tiny backbone and short training. A walk-through must bring its own input."""

    def quickly(kind, title, overrides, *rest, fill_in=schema.fill_in):
        fields, quick = kind.by_name(), QUICK | {"epochs": 1, "batch_size": 64}
        quick = {name: value for name, value in quick.items() if name in fields and fields[name].default != 0}
        return fill_in(kind, title, {**quick, **overrides}, *rest)

    monkeypatch.setattr(schema, "fill_in", quickly)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    if page.parent.name in ("how-to", "reference") or page.name == "README.md":
        write_inputs("".join(code for _, code in examples(page)))
    names = {"__name__": "example"}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            run_command(shlex.split(line, comments=True), monkeypatch)
    assert all(Path(out).exists() for out in re.findall(r"^gcd-explorer .*--out (\S+)", page.read_text("utf-8"), re.M))
