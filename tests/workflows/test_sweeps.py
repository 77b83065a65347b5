import socket
import time

import pandas as pd
import psutil
import pytest

import gcd_core
from gcd_core import jobs
from gcd_core.cli import main
from gcd_core.errors import GCDError
from gcd_core.runs.sweep import Sweep
from gcd_core.settings import schema
from gcd_core.support.files import write_json
from gcd_core.workflows import train
from tests.support import QUICK, blobs, flags, python, write_vectors


def sweep(data, out, *more):
    return ["sweep", str(data), f"--out={out}", "--method=ncgcd", *more, *flags(QUICK)]


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_sweep_is_tidy_skips_finished_cells_and_grows(tmp_path, monkeypatch, refusal):
    data, out = write_vectors(tmp_path / "data.npz", noise=0.4), tmp_path / "sweep"
    assert main(sweep(data, out, "--grid=alpha=0.5,1", "--seeds=0,1")) == 0
    table = pd.read_csv(out / "results.csv")
    assert table[["alpha", "seed"]].to_numpy().tolist() == [[0.5, 0], [1, 0], [0.5, 1], [1, 1]]
    assert (table["best_all"] >= table["all"]).all()

    trained, alone = [], train.train_alone
    monkeypatch.setattr(train, "train_alone", lambda *given: trained.append(given[1].settings.alpha) or alone(*given))
    assert main(sweep(data, out, "--grid=alpha=1,0.2", "--seeds=0,1")) == 0
    assert (trained, len(Sweep(out).results)) == ([0.2, 0.2], 6)
    assert main(["export", str(out), f"--out={tmp_path}/table.tex"]) == 0
    assert (tmp_path / "table.tex").read_text().count(r"$\pm$") == 15
    assert "other images or labels" in refusal(*sweep(write_vectors(tmp_path / "other.npz"), out))


def test_a_repeat_that_records_more_is_not_another_seed(tmp_path):
    data, out = write_vectors(tmp_path / "data.npz"), tmp_path / "sweep"
    for record in ("full", "measures"):
        assert main(sweep(data, out, "--seeds=0,1", f"--set=record={record}")) == 0
    done = Sweep(out)
    assert done.results["seed"].tolist() == [0, 1]
    assert {done.cells[cell]["record"] for cell in done.results["cell"]} == {"full"}


def test_grid_lines_add_up_and_one_value_counts_once():
    axes = schema.parse_grid(["alpha=0.5,0.50", "α = 0.8", "k=auto,3,auto"])
    assert (list(map(float, axes["alpha"])), axes["k"]) == ([0.5, 0.8], ["auto", "3"])


@pytest.mark.slow
def test_two_ranks_equal_one_process_even_after_one_is_killed(benchmark_folder, tmp_path):
    def launch(name, *launcher):
        words = sweep(benchmark_folder, tmp_path / name, "--known-classes=2", "--grid=beta=0,1,2", "--seeds=0,1")
        environment = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
        return python(
            *launcher,
            "-m",
            "gcd_core",
            *words,
            wait=False,
            env={**environment, "GCD_EXPLORER_CACHE": str(tmp_path / f"{name}-cache")},
        )

    def torchrun():
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        return launch(
            "two",
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--master-addr=127.0.0.1",
            f"--master-port={port}",
        )

    first = torchrun()
    wait_for(lambda: (tmp_path / "two/results.csv").exists() or first.poll() is not None)
    psutil.Process(first.pid).children()[-1].kill()
    first.communicate(timeout=200)
    assert first.returncode != 0
    for process in [torchrun(), launch("one")]:
        output = process.communicate(timeout=200)[0]
        assert process.returncode == 0, output
    assert (tmp_path / "two/results.csv").read_text() == (tmp_path / "one/results.csv").read_text()


@pytest.mark.slow
def test_a_job_can_be_cancelled_found_again_and_resumed(photos, tmp_path):
    out = tmp_path / "run"
    job = jobs.start(tmp_path, ["train", str(photos), f"--out={out}", *flags({**QUICK, "epochs": 30})], out)
    wait_for(lambda: job.progress["stage"] == "Training" or job.state != "running")
    (found,) = jobs.list_jobs(tmp_path)
    assert found.state == "running"
    found.cancel()
    assert (job.state, (out / "summary.json").exists()) == ("stopped", False)
    job = job.resume()
    wait_for(lambda: job.state != "running")
    assert (job.state, (out / "summary.json").exists()) == ("finished", True)


def test_a_failed_job_keeps_its_message(tmp_path):
    job = jobs.start(tmp_path, ["train", str(tmp_path / "missing"), f"--out={tmp_path}/run"], tmp_path / "run")
    wait_for(lambda: job.state != "running")
    assert (job.state, "does not exist" in job.error) == ("failed", True)


def test_methods_differing_defaults_are_not_swept_settings(tmp_path):
    data = write_vectors(tmp_path / "data.npz")
    assert main(["sweep", str(data), f"--out={tmp_path}/s", "--grid=method=kmeans,cms", "--seeds=0"]) == 0
    assert Sweep(tmp_path / "s").varied == ["method"]


def test_cells_added_to_a_sweep_from_before_a_setting_existed_do_not_vary_it(tmp_path):
    points, truth, _ = blobs()
    shared = {"labels": truth, "known_classes": 2, "seeds": [0], "method": "ncgcd", "epochs": 1, "hidden": 8}
    manifest = gcd_core.sweep(points, tmp_path, grid={"beta": [1]}, **shared).manifest
    del next(iter(manifest["cells"].values()))["framing"]
    write_json(tmp_path / "sweep.json", manifest)
    assert gcd_core.sweep(points, tmp_path, grid={"beta": [1, 2]}, **shared).varied == ["beta"]


@pytest.mark.parametrize("typed", ["0.5,0.8,1", "0.5 0.8 1", "0.5, 0.8, 1", "0.5; 0.8;1"])
def test_a_grid_reads_values_as_people_type_them(typed):
    assert schema.parse_grid([f"alpha={typed}", "method=my file.py:A,ncgcd"]) == {
        "alpha": ["0.5", "0.8", "1"],
        "method": ["my file.py:A", "ncgcd"],
    }


def test_a_grid_with_decimal_commas_is_refused():
    with pytest.raises(GCDError, match="decimal point"):
        schema.parse_grid(["beta=0,5 1,5"])
