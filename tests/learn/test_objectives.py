"""How each method's terms combine. Expected values are worked out here in plain loops, from the papers' formulas."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, logsumexp, softmax
from sklearn.metrics import adjusted_rand_score

from gcd_core.learn.methods.base import Batch, Task
from gcd_core.learn.methods.selex import level_sizes
from gcd_core.learn.registry import resolve
from gcd_core.learn.trainer import draw_batches
from tests.support import blobs

POINTS, _, LABELS = blobs(per_class=6, width=8, noise=0.3)
IDS = np.tile([0, 1, 2, 6, 7, 13, 20], 2)
FEATURES = (POINTS[IDS] + np.random.default_rng(1).normal(0, 0.1, (14, 8))).astype(np.float32)
ROWS, OTHER = range(14), np.roll(np.arange(14), 7)
GIVEN = LABELS[IDS]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def run(method, epoch=9, **settings):
    """A new model, whose residual head is still the identity, and its terms on the batch."""
    model = resolve({"method": method, "hidden": 8, **settings}).build(Task(LABELS, 4, 8, backbone_trains=True))
    with torch.no_grad():
        model.observe(0, torch.tensor(POINTS))
        terms = model.losses(Batch(torch.tensor(IDS), torch.tensor(FEATURES), torch.tensor(GIVEN), epoch))
    return model, {name: float(term) for name, term in terms.items()}


def contrast(z, tau, against):
    return np.mean([logsumexp([z[i] @ z[j] / tau for j in against(i)]) - z[i] @ z[OTHER[i]] / tau for i in ROWS])


def supervised_contrast(z, tau):
    rows, losses = [i for i in ROWS if GIVEN[i] >= 0], []
    for i in rows:
        everyone = logsumexp([z[i] @ z[j] / tau for j in rows if j != i])
        losses.append(np.mean([everyone - z[i] @ z[j] / tau for j in rows if j != i and GIVEN[j] == GIVEN[i]]))
    return np.mean(losses)


def cms_terms(share, shift=0.5):
    z = unit(FEATURES)
    near = [[j for j in np.argsort(-POINTS @ z[i]) if j != IDS[i]][:4] for i in ROWS]
    moved = unit((1 - shift) * z + shift * POINTS[near].mean(axis=1))
    return {
        "contrastive_unsupervised": (1 - share) * contrast(moved, 0.3, lambda i: set(ROWS) - {i, OTHER[i]}),
        "contrastive_supervised": share * supervised_contrast(z, 0.07),
    }


def logits_of(model):
    return unit(FEATURES) @ unit(model.last_layer.weight.detach().numpy()).T


def simgcd_terms(model, share, epsilon, teacher):
    z, logits = unit(model.mlp(torch.tensor(FEATURES)).detach().numpy()), logits_of(model)
    logs = log_softmax(logits / 0.1, axis=1)
    mean = np.exp(logs).mean(axis=0)
    return {
        "contrastive_unsupervised": (1 - share) * contrast(z, 1, lambda i: set(ROWS) - {i}),
        "contrastive_supervised": share * supervised_contrast(z, 0.07),
        "distillation": (1 - share) * np.mean([-softmax(logits[OTHER[i]] / teacher) @ logs[i] for i in ROWS]),
        "mean_entropy": (1 - share) * epsilon * (math.log(4) + mean @ np.log(mean)),
        "cross_entropy": share * np.mean([-logs[i, GIVEN[i]] for i in ROWS if GIVEN[i] >= 0]),
    }


def lego_terms(model, share, weight):
    logits = logits_of(model)
    p = softmax(logits / 0.1, axis=1)
    sure = [i for i in ROWS if GIVEN[i] < 0 and p[i].max() >= 0.7 and p[i].argmax() < 2]
    assert sure
    return {  # The prior starts uniform, so its margin cancels.
        "local_entropy": weight * sum(-softmax(logits[i] / 0.05) @ log_softmax(logits[i] / 0.05) for i in sure) / 14,
        "dual_view": (1 - share) * np.mean([p[i] @ (log_softmax(p[i]) - log_softmax(p[i + 7])) for i in range(7)]),
    }


def assert_terms(found, expected):
    assert found == pytest.approx(expected, rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("shift", [0, 0.4])
def test_cms(shift):
    assert_terms(run("cms", shift=shift, **{"lambda": 0.3})[1], cms_terms(0.3, shift))


@pytest.mark.parametrize("method", ["ncgcd", "auto"])
@pytest.mark.parametrize(
    ("settings", "unsupervised", "supervised"),
    [
        ({}, 1.6, 0.4),
        ({"unsupervised_alignment": False}, 0, 0.4),
        ({"supervised_alignment": False}, 1.6, 0),
        ({"warmup": 10}, 0, 0),
    ],
)
def test_ncgcd_and_auto(method, settings, unsupervised, supervised):
    model, terms = run(method, beta=2, gamma=0.2, alpha=0.5, **settings)
    z, frame = unit(FEATURES), model.frame.numpy()

    def distance(targets):
        return np.mean([((z[i] - frame[targets[IDS[i]]]) ** 2).sum() for i in ROWS if targets[IDS[i]] >= 0])

    alignment = {
        "etf_unsupervised": unsupervised * distance(model.confident_targets),
        "etf_supervised": supervised * distance(model.labelled_targets),
    }
    assert_terms(terms, cms_terms(0.2) | alignment)
    assert ((model.labelled_targets >= 0).numpy() == (LABELS >= 0)).all()
    assert 8 <= (model.confident_targets >= 0).sum() <= 12


def test_rotating_the_frame_lays_it_on_the_clusters():
    def fit(**settings):
        model, _ = run("ncgcd", **settings)
        return np.einsum("nd,nd->n", POINTS, model.frame[model.targets].numpy()).mean()

    assert fit(rotate_frame=True) > 0.55 > 0.3 > fit(rotate_frame=False)


@pytest.mark.parametrize(("epoch", "teacher"), [(0, 0.07), (2, 0.055), (9, 0.04)])
def test_simgcd(epoch, teacher):
    model, terms = run("simgcd", epoch, epsilon=3, **{"lambda": 0.3})
    assert_terms(terms, simgcd_terms(model, 0.3, 3, teacher))


def test_legogcd():
    model, terms = run("legogcd", ler_weight=5)
    assert_terms(terms, simgcd_terms(model, 0.35, 2, 0.04) | lego_terms(model, 0.35, 5))


@pytest.mark.parametrize("base", ["simgcd", "legogcd"])
@pytest.mark.parametrize("sva", [True, False])
@pytest.mark.parametrize("ssr", [True, False])
def test_cleargcd(base, sva, ssr):
    model, terms = run("cleargcd", 5, base=base, sva=sva, ssr=ssr, alpha=0.5, beta=3, ssr_ramp=20)
    expected, logs = simgcd_terms(model, 0.35, 2, 0.04), log_softmax(logits_of(model) / 0.1, axis=1)
    if base == "legogcd":
        expected |= lego_terms(model, 0.35, 2)
    if sva:
        expected.pop("dual_view", None)
        expected["sva_consistency"] = np.mean([np.exp(logs[i]) @ (logs[i] - logs[i + 7]) for i in range(7)])
    expected = {name: 0.5 * value for name, value in expected.items()}
    if ssr:
        cosines = unit(FEATURES) @ unit(np.stack([POINTS[known == LABELS].mean(axis=0) for known in (0, 1)])).T
        guesses = {i: logs[i % 7].argmax() for i in ROWS if GIVEN[i] < 0}
        pulls = [-log_softmax(cosines[i] / 0.1)[guess] for i, guess in guesses.items() if guess < 2]
        pushes = [-np.log(1 - 1 / (1 + np.exp(-cosines[i]))).mean() for i, guess in guesses.items() if guess >= 2]
        expected |= {"ssr_attraction": 0.75 * np.mean(pulls), "ssr_repulsion": 0.75 * np.mean(pushes)}
    assert_terms(terms, expected)


def test_a_third_view_learns_from_the_first_and_teaches_nothing():
    model, two_views = run("cleargcd", ssr=False, patched_view="third")
    patched = FEATURES[::-1][:7].copy()
    batch = Batch(torch.tensor(IDS), torch.tensor(FEATURES, requires_grad=True), torch.tensor(GIVEN), 9)
    terms = model.losses(replace(batch, third=torch.tensor(patched, requires_grad=True)))
    assert torch.autograd.grad(terms["sva_consistency"], batch.features)[0].abs().max() == 0
    weak = log_softmax(logits_of(model)[:7] / 0.1, axis=1)
    strong = log_softmax(unit(patched) @ unit(model.last_layer.weight.detach().numpy()).T / 0.1, axis=1)
    expected = two_views | {"sva_consistency": (np.exp(weak) * (weak - strong)).sum() / 7}
    assert_terms({name: term.item() for name, term in terms.items()}, expected)


def test_by_default_the_patched_view_is_the_second_one_in_half_of_each_loss():
    model, patched = run("cleargcd", ssr=False)[0], FEATURES[::-1][:7].copy()
    simgcd, plain = run("simgcd")
    batch = Batch(torch.tensor(IDS), torch.tensor(FEATURES), torch.tensor(GIVEN), 9)
    swapped = simgcd.losses(replace(batch, features=torch.tensor(np.vstack([FEATURES[:7], patched]))))
    terms = model.losses(replace(batch, third=torch.tensor(patched)))
    del terms["sva_consistency"]
    expected = {name: (value + swapped[name].item()) / 2 for name, value in plain.items()}
    assert_terms({name: term.item() for name, term in terms.items()}, expected)


def test_selex_draws_57_percent_labelled_where_a_quarter_of_the_images_are():
    labels = np.where(np.arange(1000) < 250, 0, -1)
    share = resolve({"method": "selex", "hidden": 8}).build(Task(labels, 4, 8, True)).labelled_in_batch
    drawn = draw_batches(labels, 200, 128, np.random.default_rng(0), share)
    assert (drawn < 250).mean() == pytest.approx(250 / (250 + 750 * 0.25), abs=0.01)


def test_selex():
    model, _ = run("selex", outputs=64, level_epochs=1, alpha=0.6)
    with torch.no_grad():
        model.observe(1, torch.tensor(POINTS))
        terms = model.losses(Batch(torch.tensor(IDS), torch.tensor(FEATURES), torch.tensor(GIVEN), 1))
        q = model.head(torch.tensor(FEATURES)).double().numpy()
    levels = [level.group.numpy() for level in model.levels]
    assert [len(set(groups)) for groups in levels] == [4, 2]

    def contrast_by(labels, width):
        rows, similarity, losses = [i for i in ROWS if labels[i] >= 0], -cdist(q[:, :width], q[:, :width]) / 0.07, []
        for i in rows:
            everyone = logsumexp([similarity[i, j] for j in rows if j != i])
            losses.append(np.mean([everyone - similarity[i, j] for j in rows if j != i and labels[j] == labels[i]]))
        return np.mean(losses)

    unlike = np.zeros((14, 14))
    for depth, groups in enumerate(levels):
        centres = np.stack([POINTS[groups == group].mean(axis=0) for group in range(groups.max() + 1)])
        gaps = np.sort(cdist(centres, centres), axis=1)[:, 1]
        unlike += (cdist(FEATURES, FEATURES) > gaps[groups[IDS]]) / 2**depth
    assert len(np.unique(unlike)) > 2
    unsupervised = 0
    for a in ROWS:
        others = [b for b in ROWS if b != a]
        target = [0.4 * (b == OTHER[a]) + 0.6 * unlike[a, b] / unlike[b].sum() for b in others]
        unsupervised -= target @ log_softmax(-cdist(q, q)[a, others] / 0.25) / 14
    expected = {
        "contrastive_unsupervised": 0.65 * unsupervised,
        "contrastive_supervised": 0.35 / 2 * contrast_by(GIVEN, 64),
        "hierarchy": 0.35 / 2 * (contrast_by(levels[0][IDS], 32) / 2 + contrast_by(levels[1][IDS], 16) / 4),
    }
    assert_terms({name: float(term) for name, term in terms.items()}, expected)


def test_selexs_levels_on_cub():
    assert level_sizes(100, 200) == [200, 100, 50, 24, 12, 6, 2]
    assert (level_sizes(4, 5), level_sizes(4, 4)) == ([5, 3, 2], [4, 2, 1])


def test_selex_keeps_each_pseudo_label_with_its_image():
    """In a file that is sorted by class, a label that slipped to another row would reveal that row's class."""
    points, truth, labels = blobs(k=8, noise=0.05)
    for order in (np.arange(len(truth)), np.random.default_rng(0).permutation(len(truth))):
        model = resolve({"method": "selex", "hidden": 8}).build(Task(labels[order], 8, 16, backbone_trains=True))
        model.observe(9, torch.tensor(points[order]))
        finest, *coarser = (level.group.numpy() for level in model.levels)
        assert (finest == labels[order])[labels[order] >= 0].all()
        assert adjusted_rand_score(truth[order], finest) > 0.8
        assert all(len(set(zip(finest, groups, strict=True))) == 8 for groups in coarser)
