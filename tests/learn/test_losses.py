"""Each loss against the authors' values, where there are any, and against a loop written from its definition."""

from math import exp, log

import numpy as np
import pytest
import torch

from gcd_core.cluster.geometry import simplex_etf
from gcd_core.learn import losses
from tests.support import REFERENCE

GIVEN = REFERENCE["losses"]
Z = torch.nn.functional.normalize(torch.tensor(GIVEN["projections"], dtype=torch.float64))
LOGITS, MEANS = (torch.tensor(GIVEN[name], dtype=torch.float64) for name in ("cosine_logits", "neighbour_means"))
LABELS = torch.tensor(GIVEN["labels"] * 2)

AUTHORS = {
    "info_nce (temperature 1.0)": lambda: losses.info_nce(Z, 1.0),
    "supervised_contrastive (temperature 0.07)": lambda: losses.supervised_contrastive(Z, LABELS, 0.07),
    "labelled_cross_entropy (temperature 0.1)": lambda: losses.labelled_cross_entropy(LOGITS, LABELS),
    "self_distillation (student 0.1, teacher 0.07)": lambda: losses.self_distillation(LOGITS, 0.07),
    "self_distillation (student 0.1, teacher 0.04)": lambda: losses.self_distillation(LOGITS, 0.04),
    "mean_entropy_penalty (log K - H, temperature 0.1)": lambda: losses.mean_entropy_penalty(LOGITS),
    "legogcd_dual_view_term (as released)": lambda: losses.dual_view_term(LOGITS),
    "mean_shift_contrastive (temperature 0.3, shift 0.5)": lambda: losses.mean_shift_contrastive(Z, MEANS, 0.5, 0.3),
}


@pytest.mark.parametrize("name", GIVEN["expected"])
def test_the_authors_value(name):
    assert AUTHORS[name]().item() == pytest.approx(GIVEN["expected"][name], abs=1e-6)


def softmax(values, temperature=1.0):
    powers = [exp(value / temperature) for value in values]
    return [power / sum(powers) for power in powers]


def cross_entropy(target, predicted):
    return -sum(t * log(p) for t, p in zip(target, predicted, strict=True))


def kl(first, second):
    return cross_entropy(first, second) - cross_entropy(first, first)


def picks(rows, anchor, positive, rivals, temperature):
    total = sum(exp(rows[anchor] @ rows[other] / temperature) for other in rivals)
    return -log(exp(rows[anchor] @ rows[positive] / temperature) / total)


ROWS = range(16)
OTHER = [(row + 8) % 16 for row in ROWS]


@pytest.fixture(params=range(3))
def batch(request):
    rng = np.random.default_rng(request.param)
    z = rng.normal(size=(16, 6))
    labels = np.tile([0, 1, *rng.integers(-1, 3, 3), -1, -1, -1], 2)
    return z / np.linalg.norm(z, axis=1, keepdims=True), rng.uniform(-0.6, 0.6, (16, 5)), labels


def same(found, terms):
    assert found.item() == pytest.approx(np.mean(terms))


def test_contrastive_losses_equal_loops(batch):
    z, _, labels = batch
    tensor = torch.tensor(z)
    same(losses.info_nce(tensor, 0.5), [picks(z, i, OTHER[i], set(ROWS) - {i}, 0.5) for i in ROWS])

    labelled = {i for i in ROWS if labels[i] >= 0}
    anchors = [
        np.mean([picks(z, i, j, labelled - {i}, 0.07) for j in labelled - {i} if labels[j] == labels[i]])
        for i in labelled
    ]
    same(losses.supervised_contrastive(tensor, torch.tensor(labels), 0.07), anchors)

    means = np.roll(z, 3, axis=0) * 0.8
    s = [moved / np.linalg.norm(moved) for moved in 0.7 * z + 0.3 * means]
    found = losses.mean_shift_contrastive(tensor, torch.tensor(means), 0.3, 0.25)
    same(found, [picks(s, i, OTHER[i], set(ROWS) - {i, OTHER[i]}, 0.25) for i in ROWS])


def test_classifier_losses_equal_loops(batch):
    _, logits, labels = batch
    tensor, p = torch.tensor(logits), [softmax(row, 0.1) for row in logits]
    found = losses.labelled_cross_entropy(tensor, torch.tensor(labels))
    same(found, [-log(p[i][labels[i]]) for i in ROWS if labels[i] >= 0])
    same(losses.self_distillation(tensor, 0.05), [cross_entropy(softmax(logits[OTHER[i]], 0.05), p[i]) for i in ROWS])
    same(losses.mean_entropy_penalty(tensor), [kl(np.mean(p, axis=0), [0.2] * 5)])
    same(losses.view_consistency(tensor), [kl(p[i], p[i + 8]) for i in range(8)])
    milder = [
        sum(a * log(x / y) for a, x, y in zip(p[i], softmax(p[i]), softmax(p[i + 8]), strict=True)) for i in range(8)
    ]
    same(losses.dual_view_term(tensor), milder)

    prior = np.array([0.1, 0.2, 0.3, 0.15, 0.25])
    chosen = [labels[i] < 0 and max(p[i]) >= 0.5 and np.argmax(p[i]) < 4 for i in ROWS]
    entropies = [cross_entropy(softmax(row, 0.05), softmax(row / 0.05 + 0.4 * np.log(prior))) for row in logits]
    assert any(chosen)
    same(
        losses.local_entropy(tensor, torch.tensor(labels), 4, torch.tensor(prior), 0.5),
        np.multiply(entropies, chosen),
    )


def test_prototype_losses_equal_loops(batch):
    z, logits, labels = batch
    frame = simplex_etf(3, 6).astype(float)
    found = losses.etf_alignment(torch.tensor(z), torch.tensor(frame), torch.tensor(labels))
    same(found, [2 - 2 * z[i] @ frame[labels[i]] for i in ROWS if labels[i] >= 0])

    similarity, predicted = logits[:, :3], logits.argmax(axis=1)
    arguments = torch.tensor(similarity), torch.tensor(predicted)
    pulled = [-log(softmax(similarity[i], 0.1)[predicted[i]]) for i in ROWS if predicted[i] < 3]
    same(losses.bank_attraction(*arguments, 0.1), pulled)
    pushed = [-log(1 - 1 / (1 + exp(-value))) for i in ROWS if predicted[i] >= 3 for value in similarity[i]]
    same(losses.bank_repulsion(*arguments), pushed)


def test_the_weak_view_is_a_fixed_anchor():
    logits = LOGITS.clone().requires_grad_()
    losses.view_consistency(logits).backward()
    assert not logits.grad[:6].any()
    assert logits.grad[6:].all()


@pytest.mark.parametrize("name", ["supervised", "etf", "attraction", "repulsion", "labelled", "local"])
def test_no_loss_has_a_shape_that_depends_on_the_labels(name):
    """Tensors on `meta` have no values, so indexing by a mask, which stalls a GPU, fails on them."""
    loss = {
        "supervised": lambda z, labels: losses.supervised_contrastive(z, labels, 0.07),
        "etf": lambda z, labels: losses.etf_alignment(z, z.detach(), labels),
        "attraction": lambda z, labels: losses.bank_attraction(z, labels, 0.1),
        "repulsion": losses.bank_repulsion,
        "labelled": losses.labelled_cross_entropy,
        "local": lambda z, labels: losses.local_entropy(z, labels, 0, z[0].detach().softmax(dim=0), 0.5),
    }[name]
    assert loss(Z.to("meta"), LABELS.to("meta")).shape == ()
    z = Z.float().requires_grad_()
    of_no_rows = loss(z, torch.full_like(LABELS, -1))
    of_no_rows.backward()
    assert of_no_rows == 0
    assert not z.grad.any()
