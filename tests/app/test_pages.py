"""Every tab of every page, on every kind of run, without a browser."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

import gcd_core
from gcd_core import jobs
from gcd_core.cli import main
from gcd_core.errors import GCDError
from gcd_core.evaluate.published import CLAIMS
from gcd_core.support import read_only
from gcd_core.support.files import ROOTS_VARIABLE, write_json
from tests.support import QUICK, ROOT, TINY, blobs, python, write_images, write_vectors

PAGES = sorted(path.stem for path in (ROOT / "pages").glob("*.py"))
RUN_PAGES = sorted(set(PAGES) - {"home", "tour", "lab", "train", "tradeoffs", "papers"})


@pytest.fixture(scope="module")
def home(tmp_path_factory, finished_run, photos, benchmark_folder):
    home = tmp_path_factory.mktemp("runs")
    for name in ("no-truth", "unfinished", "damaged"):
        shutil.copytree(finished_run.path, home / name)
    (home / "unfinished/summary.json").unlink()
    (home / "damaged/images.parquet").write_text("damaged")
    gcd_core.discover(photos, home / "classifier", method="cleargcd", **QUICK)
    gcd_core.discover(benchmark_folder, home / "frozen", known_classes=2, method="kmeans", k=2, **TINY)
    gcd_core.discover(benchmark_folder, home / "measures", known_classes=4, record="measures", **QUICK)
    gcd_core.discover(write_vectors(home / "wide.npz", k=40, per_class=6, width=40), home / "vectors", k=45, **QUICK)
    own = {"method": f"{ROOT}/examples/my_method.py:MyMethod", **QUICK}
    points, truth, labels = blobs()
    gcd_core.discover(points, home / "own", labels=labels, **own)
    gcd_core.sweep(
        points,
        home / "own-sweep",
        labels=truth,
        known_classes=2,
        grid={"pull": [0, 1], "hidden": [8, 9]},
        seeds=[0],
        **own,
    )
    np.savez(home / "mine.npz", embeddings=points, labels=labels, truth=truth)
    assert main(["import", str(home / "mine.npz"), f"--out={home}/imported"]) == 0
    return home


@pytest.fixture(autouse=True)
def local_server(home, monkeypatch):
    monkeypatch.setenv("GCD_EXPLORER_RUNS", str(home))
    monkeypatch.setenv(ROOTS_VARIABLE, "")
    monkeypatch.delenv(ROOTS_VARIABLE)
    monkeypatch.setattr(st, "get_option", {"server.address": "127.0.0.1"}.get)


def show(page, **address):
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=60).switch_page(f"pages/{page}.py")
    app.query_params.update(address)
    app.run()
    assert not app.exception, (page, address)
    return app


def every_tab(page, **address):
    first = show(page, **address)
    return [first, *(show(page, **address, tab=tab.label) for tab in first.tabs[1:])]


@pytest.mark.parametrize(
    "run",
    [
        *("demo:photos", "demo:ncgcd-no-scm", "demo:shortcuts-cleargcd"),
        *("no-truth", "unfinished", "classifier", "frozen", "measures", "vectors", "imported", "own"),
    ],
)
def test_every_view_of_a_run_draws_or_explains(run):
    for page in RUN_PAGES:
        for app in every_tab(page, run=run, **{"with": "demo:ncgcd"}):
            assert not app.error, page
            assert app.main.caption or (app.info and app.button), page


@pytest.mark.parametrize("sweep", ["demo:grocery", "demo:ncgcd", "demo:cleargcd", "demo:bloodcells", "own-sweep"])
def test_every_view_of_a_sweep(sweep):
    apps = every_tab("tradeoffs", sweep=sweep)
    assert not any(app.error or app.warning for app in apps)
    assert all(re.search("effect|trade|chance", app.main.markdown[0].value) for app in (apps[0], *apps[2:4]))


def test_the_papers_page_keeps_ours_and_published_apart_and_judges_every_claim():
    beside, claims = every_tab("papers")
    ours = beside.dataframe[0].value.set_index("Method")
    runs = pd.read_csv(ROOT / "assets/demo/cub.csv").query("method == 'NC-GCD'")["all"]
    assert ours.at["NC-GCD", "All"] == f"{100 * runs.mean():.1f} ± {100 * runs.std():.1f}"
    assert (ours.at["NC-GCD", "Published All"], ours.at["SimGCD", "Published All"]) == ("87.9", "71.5 and 74.9")
    assert sum("-badge[" in each.value for each in claims.markdown) == len(CLAIMS)


def test_confusion_opens_on_the_chosen_class_or_else_on_two_classes():
    def heading(**address):
        app = show("categories", run="demo:ncgcd", tab="Confusion", **address)
        return next(each.value for each in app.markdown if "taken for" in each.value)

    assert heading(**{"class": "8"}).startswith("**Shirt taken for Coat")
    assert "no class" not in heading()


def test_review_waits_for_my_run_while_it_trains(home, monkeypatch):
    monkeypatch.setattr(jobs.Job, "state", "running")
    record = {"arguments": ["train"], "out": str(home / "coming"), "started": 2e9}
    write_json(home / ".jobs/coming/job.json", record)
    try:
        app = show("review")
    finally:
        shutil.rmtree(home / ".jobs/coming")
    assert "still training" in app.info[0].value
    assert not app.error


def test_a_point_of_a_sweep_on_absent_images_names_no_folder():
    cell = pd.read_csv(ROOT / "assets/demo/sweeps/butterflies/results.csv")["cell"][0]
    app = show("tradeoffs", sweep="demo:butterflies", tab="Old against New", point=cell)
    assert (len(app.code), any("do not come with the app" in each.value for each in app.caption)) == (0, True)


@pytest.mark.parametrize(("run", "words"), [("damaged", "is damaged"), ("../elsewhere", "no run named")])
def test_a_bad_run_gets_a_message_and_the_picker_stays(run, words):
    app = show("evolution", run=run, epoch="soon", focus="-1,x,99")
    assert words in app.error[0].value
    assert not app.sidebar.selectbox[0].select("no-truth").run().error


def test_an_address_may_name_a_run_elsewhere_or_in_a_sweep(finished_run, home):
    assert "48 images" in show("evolution", run=str(finished_run.path)).main.caption[0].value
    shutil.copytree(finished_run.path, home / "own-sweep/runs/mapped")
    app = show("compare", **{"with": "own-sweep/runs/mapped"})
    assert app.main.selectbox[0].value == "own-sweep/runs/mapped"


@pytest.mark.parametrize("page", RUN_PAGES)
def test_a_first_visit_shows_a_run_that_suits_the_page(page):
    app = show(page)
    size = {"shortcuts": "1,500", "compare": "2,000", "review": "120"}.get(page, "600")  # Review opens my latest.
    assert f"{size} images" in app.main.caption[0].value.replace("\\", "")
    assert not app.warning


@pytest.mark.parametrize(
    ("page", "tab", "names"),
    [
        ("evolution", "", "epoch focus"),
        ("categories", "", "tab order class"),
        ("categories", "Confusion", "cell"),
        ("review", "Cards", "category sort"),
        ("geometry", "Simplex sandbox", "k"),
        ("matching", "Kept or dropped", "prototype from-kept"),
        ("shortcuts", "", "with image"),
        ("compare", "Per class", "with class"),
        ("review", "Find", "by like lasso from"),
        ("tradeoffs", "", "sweep setting hold-alpha point"),
        ("tradeoffs", "Two settings", "down across score"),
        ("train", "", "task images labels method k"),
    ],
)
def test_an_address_that_names_something_missing_says_so(page, tab, names):
    app = show(page, **{"tab": tab} | dict.fromkeys(names.split(), "gone"))
    said = [re.search(r"asks for (\S+)", each.value)[1].replace("\\", "") for each in app.warning]
    assert sorted(said) == sorted(names.split())


def test_a_change_is_kept_when_the_browser_still_sends_the_address_before_it():
    app = show("categories", run="demo:ncgcd")
    app.main.selectbox[0].select("by-name").run()
    app.query_params.pop("order")
    assert app.run().main.selectbox[0].value == "by-name"


def test_a_read_only_app_shows_every_run_and_changes_nothing(home, finished_run, monkeypatch):
    def files():
        return {path: path.stat().st_mtime_ns for path in home.rglob("*")}

    before = files()
    monkeypatch.setenv(read_only.VARIABLE, "1")
    for page in RUN_PAGES:
        for app in every_tab(page, run="classifier", **{"with": "demo:shortcuts-simgcd"}):
            assert not (app.error or app.sidebar.text_input or app.code), page
            assert all(button.label.startswith("Show") for button in app.button), page
    assert all("read-only" in show(page).info[0].value for page in ("train", "review"))
    assert "no run named" in show("evolution", run=str(finished_run.path)).error[0].value
    for write in (lambda: jobs.start(home, ["cache"], home / "x"), lambda: write_json(home / "x.json", 1)):
        with pytest.raises(GCDError, match="read-only"):
            write()
    assert files() == before


def test_held_settings_are_named_and_come_from_the_address():
    app = show("tradeoffs", sweep="own-sweep", setting="pull", **{"hold-hidden": "8"})
    assert "Held at hidden \\= 8" in [caption.value for caption in app.caption]
    assert app.dataframe[0].value["hidden"].tolist() == [8, 8]


def test_a_taken_name_is_refused_before_the_check(photos):
    app = show("train")
    app.text_input(key="at-train-folder").input(str(photos))
    assert "already" in app.text_input(key="at-train-name").input("no-truth").run().error[0].value


def test_an_app_on_another_address_refuses_other_folders(photos, monkeypatch):
    monkeypatch.setattr(st, "get_option", {"server.address": "0.0.0.0"}.get)
    app = show("train")
    assert "outside the folders" in app.text_input(key="at-train-folder").input(str(photos)).run().error[0].value


def test_viewing_never_imports_torch(home):
    script = (
        "import sys; from streamlit.testing.v1 import AppTest\n"
        f"app = AppTest.from_file({str(ROOT / 'app.py')!r}, default_timeout=60)\n"
        f"for page in {PAGES}:\n"
        "    assert not app.switch_page(f'pages/{page}.py').run().exception\n"
        "assert 'torch' not in sys.modules"
    )
    done = python("-c", script)
    assert done.returncode == 0, done.stderr


def test_the_first_screen_imports_no_heavy_library():
    script = (
        "import sys; from streamlit.testing.v1 import AppTest; import gcd_core.cli\n"
        f"assert not AppTest.from_file({str(ROOT / 'app.py')!r}, default_timeout=60).run().exception\n"
        "print(sorted({'scipy', 'sklearn', 'torch', 'gcd_core.api'} & sys.modules.keys()))"
    )
    assert python("-c", script).stdout.strip() == "[]"


def test_geometry_draws_only_classes_that_have_a_prototype_and_fills_up_to_three():
    def remark(focus):
        return show("geometry", run="demo:ncgcd", focus=focus).main.caption[1].value.replace("\\", "")

    assert remark("6,8,4").startswith("Shirt has no prototype")
    assert remark("6").startswith("To make three classes, the picture adds")


def test_every_point_of_the_default_sweep_can_be_trained():
    for cell in gcd_core.Sweep(ROOT / "assets/demo/sweeps/photos").results["cell"][::4]:
        app = show("tradeoffs", tab="Old against New", point=cell)
        assert [button.disabled for button in app.button if button.label == "Train it with maps"] == [False]


def test_the_checks_answer_keeps_the_table_and_the_chosen_column(tmp_path):
    write_images(tmp_path / "frames", lambda colour, number: f"cam{number % 2}/{colour}{number}.png", per_class=2)
    rows = [f"{path.name},north" for path in (tmp_path / "frames").glob("*/*")]
    (tmp_path / "sites.csv").write_text("\n".join(["image,site", *rows]))
    form = {"folder": str(tmp_path / "frames"), "labels": "table", "table": str(tmp_path / "sites.csv")}
    app = show("train", **form, more="\n".join(f"{name}={value}" for name, value in TINY.items()))
    next(button for button in app.button if button.label == "Check the images").click().run()
    next(button for button in app.button if button.label == "Neither").click().run()
    assert app.session_state["address"].values.items() >= form.items()
    assert [(metric.label, metric.value) for metric in app.metric[:2]] == [("Images", "8"), ("Unlabelled", "8")]
