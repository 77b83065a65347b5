"""What the tour's sentences claim is true of the pictures under them."""

import numpy as np
import pytest

from gcd_core.analysis import classes, rounds, shortcuts
from gcd_core.export import lesson

RUN = lesson.bundled()


def first_choice(title):
    return next(step for step in lesson.STEPS if step.title == title).choice().first


def test_five_classes_have_labels_and_nearly_all_the_gain_is_in_old():
    assert (len(RUN.manifest.known), len(RUN.manifest.classes)) == (5, 10)
    gain = {name: RUN.summary[name] - RUN.measures(0)[name] for name in ("old", "new")}
    assert gain["old"] > 0.2 > 0.03 > gain["new"]


def test_three_clouds_reach_three_corners_and_two_had_no_label():
    chosen = [RUN.manifest.classes.index(name) for name in lesson.COLLAPSING]
    assert sum(name not in RUN.manifest.known for name in lesson.COLLAPSING) == 2
    rows, points, corners = classes.spans(RUN, chosen, [0, RUN.epochs[-1]])
    for at, index in enumerate(chosen):
        before, after = (np.linalg.norm(points[t, RUN.truth[rows] == index] - corners[t, at], axis=1) for t in (0, 1))
        assert np.median(before) > 0.3 and (after < 0.2).mean() > 0.8


def test_the_cosines_move_towards_the_ideal():
    first, last = (classes.etf_distance(RUN.snapshot(epoch).class_cosines) for epoch in (0, RUN.epochs[-1]))
    assert first > 0.3 > 0.15 > last


def test_the_kept_images_are_purer_than_the_dropped():
    groups = rounds.kept_and_dropped(RUN.round(0), first_choice("Trust only the confident"))
    kept, dropped = (RUN.truth[rows] for rows in groups)
    commonest = np.bincount(kept).argmax()
    assert (kept == commonest).mean() > (dropped == commonest).mean() + 0.3


def test_whole_clusters_lie_off_the_diagonal_until_scm_renumbers_them():
    found, renumbered = rounds.shown_overlaps(RUN, first_choice("Keep the numbering"))[0]
    assert renumbered.trace() > found.trace() + 0.25 * len(RUN.labels)
    assert lesson.bundled("ncgcd-no-scm").summary["all"] < RUN.summary["all"] - 0.05


def test_the_shortcut_fools_simgcd_alone_and_all_hides_it():
    fooled, clear = lesson.classifiers().values()
    at = first_choice("A shortcut")
    assert [shortcuts.probe_verdicts(run, run.probes(), at)[0][0] for run in (fooled, clear)] == ["✗", "✓"]
    assert clear.summary["conflicts"] > fooled.summary["conflicts"] + 0.3
    assert clear.summary["all"] == pytest.approx(fooled.summary["all"], abs=0.05)
