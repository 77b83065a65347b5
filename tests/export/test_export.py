import io
import json

import pandas as pd
import pytest
from PIL import Image

import gcd_core
from gcd_core.cli import main
from gcd_core.export import maps, sweeps
from gcd_core.export.figures import style
from gcd_core.support.text import to_csv, to_latex
from tests.support import ROOT


def exported(run, path, *more):
    assert main(["export", str(run.path), f"--out={path}", *more]) == 0
    return path


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx"])
def test_a_formula_stays_text_in_csv(text):
    assert pd.read_csv(io.BytesIO(to_csv(pd.DataFrame({text: [text]}))), header=None)[0].tolist() == [f"'{text}"] * 2


def test_ordinary_cells_are_unchanged_in_csv():
    assert to_csv(pd.DataFrame({"a": ["-1", "a=b"], "b": [-0.5, 2]})) == b"a,b\n-1,-0.5\na=b,2.0\n"


def test_markup_stays_text_in_latex_and_figures():
    table = to_latex(pd.DataFrame({"a_b": [r"\input{x} 5% & $"], "n": [float("nan")]})).decode().splitlines()
    assert table[2:5] == [r"a\_b & n \\", r"\midrule", r"\textbackslash{}input\{x\} 5\% \& \$ & -- \\"]
    assert style.plain("<a href='x'>") == "&lt;a href='x'&gt;"


def test_tables_and_parquet_carry_the_edits(run, tmp_path):
    gcd_core.Review(run).rename(run.names[0], "Leaf")
    assert (pd.read_csv(exported(run, tmp_path / "a.csv"))["category"] == "Leaf").sum() == 12
    assert "Leaf & known & 12 & 6" in exported(run, tmp_path / "a.tex", "--what=categories").read_text()
    atlas = pd.read_parquet(exported(run, tmp_path / "a.parquet"))
    assert ((atlas["category"] == "Leaf").sum(), len(atlas["embedding"][0])) == (12, 64)
    assert atlas[["x", "y"]].notna().all(axis=None)


def test_the_gif_glides_through_the_epochs(run, tmp_path):
    with Image.open(exported(run, tmp_path / "a.gif")) as gif:
        assert gif.n_frames > len(run.epochs)


def test_a_figure_as_svg(run, tmp_path):
    content = exported(run, tmp_path / "map.svg").read_text()
    assert "<svg" in content[:400]
    assert content.count("<use ") >= 48


def test_what_cannot_be_exported_is_explained(run, tmp_path, refusal):
    assert "no true classes" in refusal("export", run.path, "--out", tmp_path / "a.csv", "--what=classes")
    assert "one of: predictions" in refusal("export", run.path, "--out", tmp_path / "a.csv", "--what=x")
    assert "not an export format" in refusal("export", run.path, "--out", tmp_path / "a.doc")
    assert "never overwritten" in refusal("export", run.path, "--out", run.path / "predictions.csv")


def test_sweeps_export_as_one_table_with_the_best_in_bold(tmp_path, refusal):
    def sweep(name, data, method, scores):
        cells = {f"{method}{seed}": {"method": method, "seed": seed} for seed in range(len(scores))}
        (tmp_path / name).mkdir()
        manifest = {"format": 1, "origin": {"data": data}, "fingerprint": data, "cells": cells}
        (tmp_path / name / "sweep.json").write_text(json.dumps(manifest))
        history = pd.DataFrame({"cell": list(cells), "epoch": 0, "all": scores, "old": 0.9, "new": 0.1})
        history.to_parquet(tmp_path / name / "history.parquet")
        return str(tmp_path / name)

    sweeps = [sweep("a", "my_birds", "ncgcd", [0.5, 0.7]), sweep("b", "my_birds", "simgcd", [0.7, 0.7])]
    sweeps.append(sweep("c", "cars", "ncgcd", [0.4]))
    assert main(["export", *sweeps, f"--out={tmp_path}/t.tex"]) == 0
    lines = (tmp_path / "t.tex").read_text().splitlines()
    assert lines[3] == r" & \multicolumn{3}{c}{my\_birds} & \multicolumn{3}{c}{cars} \\"
    first, second = (line.split(" & ") for line in lines[7:9])
    assert [first[0], first[1], first[4]] == ["NC-GCD", r"60.0 $\pm$ 14.1", r"\textbf{40.0}"]
    assert [second[0], second[1], second[4]] == ["SimGCD", r"\textbf{70.0 $\pm$ 0.0}", "--"]
    assert "one table" in refusal("export", *sweeps, "--out", tmp_path / "t.svg")


def test_a_sweeps_figures(tmp_path, refusal):
    folder = ROOT / "assets/demo/sweeps/ncgcd"
    assert main(["export", str(folder), "--what=beta", f"--out={tmp_path}/a.svg"]) == 0
    assert "the weight of ETF alignment" in (tmp_path / "a.svg").read_text()
    assert sweeps.by_name(gcd_core.Sweep(folder), "alpha,beta").data[0].type == "heatmap"
    assert "pareto" in refusal("export", folder, "--what=x", "--out", tmp_path / "a.svg")


def test_a_notebook_gets_the_player_and_names_stay_text(run):
    gcd_core.Review(run).rename(run.names[0], "</iframe><script>")
    shown = run._repr_html_()
    assert shown.startswith("<p>NC-GCD · 48 images")
    assert (shown.count("<iframe"), shown.count("</iframe>"), shown.count("<script")) == (1, 1, 0)


def test_maps_of_chosen_epochs_as_one_pdf(run, tmp_path, refusal):
    content = exported(run, tmp_path / "maps.pdf", "--epochs=0, 3").read_bytes()
    assert content.startswith(b"%PDF") and b"/Subtype /Image" not in content
    figure = maps.maps(run, [0, 3], maps.View())
    assert [title.text for title in figure.layout.annotations] == ["Epoch 0", "Epoch 3"]
    assert sum(len(trace.x) for trace in figure.data if trace.mode == "markers") == 2 * (48 + 4)
    assert "from 0 to 3" in refusal("export", run.path, "--out", tmp_path / "a.pdf", "--epochs=0,9")
    assert "End --out in .pdf" in refusal("export", run.path, "--out", tmp_path / "a.csv", "--epochs=0")
