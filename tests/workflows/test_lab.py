"""The lab is the real trainer, and a script determines what it shows."""

import base64

import numpy as np
import pytest
import torch

from gcd_core.errors import GCDError
from gcd_core.learn.encoders import VectorEncoder
from gcd_core.learn.fitting import Fit
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.learn.registry import Recipe
from gcd_core.runs.reader import Run
from gcd_core.settings.lab import BATCH, BENCHES, EXPERIMENTS, Script
from gcd_core.support.progress import silent
from gcd_core.workflows.lab import Lab, Side

STEERED = [(3, 0, "alpha", 0.3), (6, 0, "k", 3), (6, 0, "scm", 0), (8, 0, "labels", 2), (9, 0, "beta", 10)]


def last_frame(lab, script, step):
    return lab.frames(script, step, 1)["frames"][0]["sides"][0]


def array(frame, name):
    return np.frombuffer(base64.b64decode(frame[name]), np.int8)


def test_it_learns_what_a_run_with_its_settings_does(tmp_path):
    class InThreeDimensions(NCGCD):
        def embedding_width(self):
            return 3

    side = Side(Script(), [])
    side.go_to([], 18)
    encoder = VectorEncoder(side.dataset.training, side.settings, torch.device("cpu"))
    fit = Fit(encoder, Recipe(InThreeDimensions, side.settings), tmp_path / "state", silent)
    third = next(epoch for epoch in fit.epochs() if epoch.number == 3)
    np.testing.assert_allclose(side.training.embedding(), third.readout.embedding, atol=1e-6)


def test_steering_step_by_step_gives_what_a_replay_of_the_script_does():
    live = Lab()
    for step in range(14):
        for made in ([each for each in STEERED if each[0] < step], [each for each in STEERED if each[0] <= step]):
            frame = last_frame(live, Script(changes=made), step)
    assert frame == last_frame(Lab(), Script(changes=STEERED), 13)
    assert frame != last_frame(live, Script(), 13) == last_frame(Lab(), Script(), 13)
    assert (len(frame["prototypes"]), array(frame, "labelled").sum()) == (3, 4)
    assert array(frame, "kept").mean() == pytest.approx(0.3, abs=0.01)


def test_four_prototypes_are_a_regular_tetrahedron():
    corners = np.array(last_frame(Lab(), Script(), 0)["prototypes"])
    np.testing.assert_allclose(corners @ corners.T, (4 * np.eye(4) - 1) / 3, atol=3e-3)


@pytest.mark.parametrize("setup", BENCHES)
def test_a_bench_has_the_images_that_it_counts_on(setup):
    side = Side(Script(setup=setup), [])
    assert len(side.dataset) // BATCH == side.bench.steps_per_epoch
    assert side.dataset.classes == [*side.bench.known, *side.bench.novel]


@pytest.mark.parametrize(("name", "higher"), [("no-alignment", 1), ("no-scm", 1), ("trust-all", 0), ("small-k", 0)])
def test_each_experiment_shows_what_its_explanation_says(name, higher):
    experiment = EXPERIMENTS[name]
    sides = enumerate((experiment.first, experiment.second))
    changes = [(0, side, *each) for side, values in sides for each in values.items()]
    script = Script.read({"setup": experiment.setup, "seed": experiment.seed, "sides": 2, "changes": changes})
    history = Lab().frames(script, script.bench.trial * script.bench.steps_per_epoch, 1)["history"]
    ends = [rows[-1][experiment.measure] for rows in history]
    assert ends[higher] > ends[1 - higher] + experiment.close


def test_a_saved_run_starts_after_the_last_change_of_k_or_labels(tmp_path):
    lab, script = Lab(), Script(changes=STEERED)
    with pytest.raises(GCDError, match="no whole epoch"):
        lab.save(script, 10, 0, tmp_path / "early")
    lab.save(script, 24, 0, tmp_path / "run")
    run = Run(tmp_path / "run")
    assert (run.epochs, run.rounds, run.summary["k"], run.summary["labelled"]) == ([2, 3, 4], [2, 4], 3, 4)
    assert run.summary["nc1"] == pytest.approx(last_frame(lab, script, 24)["scores"]["nc1"])


@pytest.mark.parametrize("given", [{"setup": "x"}, {"sides": 3}, {"changes": [[0, 0, "k", 9]]}, {"seed": None}, None])
def test_a_faulty_script_is_explained(given):
    with pytest.raises(GCDError, match="Start over"):
        Script.read(given)
