import json
import shlex

import numpy as np
import pandas as pd
import pytest

import gcd_core
from gcd_core.cli import commands, main
from gcd_core.data.source import Source
from gcd_core.learn.registry import resolve
from tests.support import QUICK, ROOT, flags, python, write_images, write_vectors


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--k", "1"], "k=1 is not allowed"),
        (["--k", "many"], "'auto'"),
        (["--k", "4000"], "can fill only 38"),
        (["--method", "ncgcd", "--set", "alpha=1.5"], "alpha=1.5 is not allowed: it must be less than or equal to 1"),
        (["--method", "ncgcd", "--set", "alfa=1"], "Did you mean alpha?"),
        (["--set", "lr=nan"], "lr=nan is not allowed"),
        (["--set", "lr"], "NAME=VALUE"),
        ([*flags(QUICK), "--set", "blocks=99"], "has only"),
        (["--method", "magic"], "Choose one of"),
        (["--backbone", "nothing"], "not a known backbone"),
        (["--device", "toaster"], "--device auto"),
        (["--known-classes", "9"], "has 2 classes"),
        (["--hide", "purple"], "No image is labelled 'purple'"),
        (["--labels", "nowhere.csv"], "Could not read the table"),
        ([*flags(QUICK), "--set=image_size=40"], "multiple of 16"),
        (["--nonsense"], "--help"),
    ],
)
def test_bad_arguments_get_one_line(arguments, words, photos, tmp_path, refusal):
    assert words in refusal("train", photos, "--out", tmp_path / "run", *arguments)
    assert not (tmp_path / "run/run.json").exists()


def test_bad_data_gets_one_line(photos, benchmark_folder, tmp_path, refusal):
    def train(data, *more, out=tmp_path / "run"):
        return refusal("train", data, "--out", out, *more)

    (tmp_path / "empty").mkdir()
    assert "no readable image" in train(tmp_path / "empty")
    assert "does not exist" in train(tmp_path / "missing")
    assert "No image has a label" in train(
        write_images(tmp_path / "loose", lambda colour, _: f"{colour}.png", 1), "--method=ncgcd"
    )
    assert "Every image has a label" in train(benchmark_folder, "--method=simgcd", "--class-level=1")
    assert "K is 2, but 3 classes have labels" in train(benchmark_folder, "--known-classes", 3, "--k", 2)
    assert "already holds other files" in train(photos, out=tmp_path / "loose")
    assert "inside the image folder" in train(photos, out=photos / "run")
    np.savez(tmp_path / "nan.npz", features=[[1, 2], [3, np.nan]])
    assert "NaN or infinite at [1, 1]" in train(tmp_path / "nan.npz")
    np.savez(tmp_path / "objects.npz", features=np.array([{}], dtype=object))
    assert "plain number or text arrays" in train(tmp_path / "objects.npz")


@pytest.mark.slow
@pytest.mark.parametrize("backbone", ["dinov2-small", "resnet18.a1_in1k"])
def test_weights_that_cannot_be_downloaded_get_one_line(backbone, photos, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = python("-m", "gcd_core", "train", photos, "--out", tmp_path / "run", "--backbone", backbone, env=offline)
    (line,) = done.stderr.strip().splitlines()
    assert (done.returncode, line[:35]) == (2, "error: Could not get the weights of")


def test_a_label_table_then_predict(tmp_path):
    data = write_images(tmp_path / "data", lambda colour, number: f"day {number % 2}/{colour}{number}.png")
    (data / "labels.csv").write_text("file;class;site\nred0.png;=1+1;a\nred1.png;=1+1;b\nblue0.png;007;a\n")
    out = tmp_path / "run"
    assert main(["train", str(data), f"--labels={data}/labels.csv", f"--out={out}", "--k=4", *flags(QUICK)]) == 0
    assert main(["predict", str(out), str(data / "day 1"), f"--out={tmp_path}/new.csv"]) == 0
    table = pd.read_csv(tmp_path / "new.csv", dtype=str).set_index("image")
    assert table["category"][["red5.png", "blue5.png"]].tolist() == ["'=1+1", "007"]
    assert list(gcd_core.open_run(out).extras) == ["site"]


def test_a_dry_run_counts_and_writes_nothing(tmp_path, cold_cache, capsys):
    data = write_images(tmp_path / "data", lambda colour, at: f"{'red/' * (colour == 'red')}{colour}{at}.png", 3)
    (data / "copy.png").write_bytes((data / "blue0.png").read_bytes())
    (data / "broken.jpg").write_text("no")
    assert main(["train", str(data), f"--out={tmp_path}/run", "--dry-run", *flags(QUICK)]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert (plan["images"], plan["labelled"], plan["duplicates"]) == (13, {"red": 3}, [["blue0.png", "copy.png"]])
    assert plan["cache_bytes"] == 12 * 2 * 6 * 64 * 2  # Images, views, tokens, width, bytes.
    assert [name for name, _ in plan["skipped"]] == ["broken.jpg"]
    assert not (tmp_path / "run").exists()


def test_the_shown_command_is_that_of_the_same_run(run):
    source = Source.from_origin(run.manifest.origin)
    shown = commands.shown(
        commands.arguments("train", source, commands.departures(run.settings, run.method_info), run.path)
    )
    assert main(shlex.split(shown)[1:]) == 0


def test_the_paper_preset_lies_between_defaults_and_overrides():
    settings = resolve({"method": "ncgcd", "preset": "paper", "epochs": "7", "lambda": "0.5"}).settings
    assert (settings.epochs, settings.lambda_, settings.views, settings.backbone) == (7, 0.5, "fresh", "dino")
    assert (settings.alpha, settings.beta, settings.period, settings.lr, settings.warmup) == (0.8, 1, 5, 0.1, 0)


def test_the_core_trains_without_streamlit_or_plotly(photos, tmp_path):
    script = "import sys; sys.modules.update(streamlit=None, plotly=None); import gcd_core.__main__"
    done = python("-c", script, "train", photos, "--out", tmp_path / "run", *flags(QUICK))
    assert done.returncode == 0, done.stderr


def test_settings_that_would_do_nothing_say_so(tmp_path):
    data = write_vectors(tmp_path / "data.npz")
    run = gcd_core.discover(data, preset="paper", lr=0.3, **QUICK)
    assert run.settings["preset"] == "short"
    assert "no published settings" in run.manifest.notes[0]
    assert run.manifest.notes[-1] == "lr has no effect on this run, whose learning rate is head_only_lr."
    with pytest.raises(gcd_core.GCDError, match="such as head_only_lr="):
        gcd_core.discover(data, head_only_lr=1e38, **QUICK)


def test_extreme_numbers_in_a_file_get_one_line(tmp_path, refusal):
    for arrays, words in (({"labels": [np.inf, 1]}, "infinite"), ({"features": np.eye(2) * 1e40}, "too large")):
        np.savez(tmp_path / "data.npz", **{"features": np.eye(2), **arrays})
        assert words in refusal("train", tmp_path / "data.npz", "--out", tmp_path / "run")


def test_the_command_a_new_run_and_the_changelog_state_one_version(finished_run, capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    version = finished_run.manifest.version
    assert capsys.readouterr().out == f"GCD Explorer {version}\n"
    assert (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").split("\n## ")[1].split()[0] == version
