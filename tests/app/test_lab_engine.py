"""The lab's JavaScript against the Python that it stands for, and what its experiments claim."""

from urllib.parse import urlsplit

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold._t_sne import _joint_probabilities
from sklearn.metrics import adjusted_rand_score

from gcd_core.cluster.geometry import nearest_etf
from gcd_core.data.dataset import TrainingSet
from gcd_core.evaluate.measures import accuracy, measure_collapse
from gcd_core.export import photos
from gcd_core.learn import trainer
from gcd_core.learn.encoders import VectorEncoder
from gcd_core.learn.heads import mlp
from gcd_core.learn.methods.base import Task
from gcd_core.learn.methods.ncgcd import NCGCD
from gcd_core.learn.registry import resolve
from tests.support import ROOT

_TRAIN = """([photos, parameters, steps]) => {
  const side = new Side(new Script(photos, parameters), 0);
  const { method } = side;
  const layers = [...method.head.layers, method.last].filter(Boolean);
  const weights = () => structuredClone(layers.map((each) => each.weights));
  const [start, losses, batches, step] = [weights(), [], [], method.step.bind(method)];
  method.step = (ids) => (batches.push(ids), losses.push(step(ids)));
  while (side.step < steps) side.advance();
  const { views, labels, settings, embedding, round } = method;
  const { truth, predicted, perEpoch, frame: { scores } } = side;
  const given = { start, batches, views, labels, settings, truth, perEpoch };
  return { ...given, end: weights(), losses, embedding, round, predicted, scores };
}"""


@pytest.fixture
def run_js(page):
    """Evaluates a script in a page that has the lab's source modules in scope."""
    page.route("http://127.0.0.1/", lambda route: route.fulfill(content_type="text/html", body=""))
    page.route("**/*.js", lambda route: route.fulfill(path=ROOT / "web" / urlsplit(route.request.url).path[1:]))
    page.goto("http://127.0.0.1/")
    for name in ("maths", "clustering", "tsne", "script", "side", "experiments"):
        page.evaluate("async (path) => void Object.assign(window, await import(path))", f"/lab/{name}.js")
    return page.evaluate


@pytest.fixture(scope="module")
def data():
    return photos.for_lab() | {"pictures": []}


def weights_of(layers):
    return [torch.cat([layer.weight, layer.bias[:, None]], dim=1).detach().numpy() for layer in layers]


@torch.no_grad()
def load(layers, weights):
    for layer, rows in zip(layers, map(torch.tensor, weights), strict=True):
        layer.weight.copy_(rows[:, :-1])
        layer.bias.copy_(rows[:, -1])


@pytest.mark.parametrize(
    "parameters",
    [{}, {"setup": "ten", "set": "0-0-T-1"}, {"setup": "draw", "seed": 3, "set": "0-0-scm-0_0-0-alpha-0.5_0-0-T-1"}],
    ids=["sphere", "ten", "drawn"],
)
def test_20_steps_agree_with_the_python_trainer(run_js, data, parameters, monkeypatch):
    """Python gets only the starting weights and the batches. It holds its own rounds, and turns its own prototypes."""
    lab = run_js(_TRAIN, [data, parameters, 20])
    labels, views, own = np.array(lab["labels"]), np.array(lab["views"], np.float32), lab["settings"]
    chosen = {name: own[name] for name in ("alpha", "beta", "T", "k", "scm")}
    fixed = {"method": "ncgcd", "head": "mlp", "clustering": "ward", "warmup": 0, "final_lr": 1, "batch_size": 64}
    settings = resolve(fixed | chosen | {"hidden": len(lab["start"][0]), "head_only_lr": own["rate"]}).settings
    monkeypatch.setattr(NCGCD, "embedding_width", lambda _: len(lab["start"][1]))
    method = NCGCD(Task(labels, own["k"], views.shape[2], backbone_trains=False), settings)
    layers = method.head.mlp[::2]
    load(layers, lab["start"])
    encoder = VectorEncoder(TrainingSet([], [], labels, views), settings, torch.device("cpu"))
    encoder.start()
    training, losses = trainer.Trainer(encoder, method, settings), []
    monkeypatch.setattr(method, "losses", lambda batch, own=method.losses: (losses.append(own(batch)), losses[-1])[1])
    for epoch, first in enumerate(range(0, 20, lab["perEpoch"])):
        with torch.no_grad():
            method.observe(epoch, encoder.frozen)
        monkeypatch.setattr(
            trainer, "draw_batches", lambda *_, at=first: np.array(lab["batches"][at:][: lab["perEpoch"]])
        )
        training.train_epoch(epoch)

    assert len(losses) == 20
    for ours, theirs in zip(lab["losses"], losses, strict=True):
        assert ours == pytest.approx({name: term.item() for name, term in theirs.items()}, abs=1e-4)
    for start, ours, theirs in zip(lab["start"], lab["end"], weights_of(layers), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)
        assert np.abs(theirs - start).max() > 0.01
    assert lab["round"]["number"] > 1
    assert lab["round"]["targets"] == method.targets.tolist()


def test_the_plain_classifier_agrees_with_torch(run_js, data):
    lab = run_js(_TRAIN, [data, {"method": "plain"}, 20])
    network = torch.nn.Sequential(*mlp(32, 32, 3), torch.nn.Linear(3, 4))
    layers = [each for each in network if isinstance(each, torch.nn.Linear)]
    load(layers, lab["start"])
    decayed = {"params": [each.weight for each in layers], "weight_decay": lab["settings"]["weight_decay"]}
    optimiser = torch.optim.SGD([decayed, {"params": [each.bias for each in layers]}], lab["settings"]["rate"], 0.9)
    for ids, terms in zip(lab["batches"], lab["losses"], strict=True):
        loss = F.cross_entropy(network(torch.tensor(lab["views"])[ids, 0]), torch.tensor(lab["labels"])[ids])
        assert terms["cross_entropy"] == pytest.approx(loss.item(), abs=1e-4)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    for ours, theirs in zip(lab["end"], weights_of(layers), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0)


def test_its_scores_are_the_projects(run_js, data):
    lab = run_js(_TRAIN, [data, {"setup": "ten"}, 9])
    truth, scored, is_old = np.array(lab["truth"]), np.array(lab["labels"]) < 0, np.arange(10) < 5
    result = accuracy(truth[scored], np.array(lab["predicted"])[scored], is_old)
    nc1 = measure_collapse(np.array(lab["embedding"]), truth, is_old, np.eye(10, 16), np.full(10, -1)).measures["nc1"]
    ours = [lab["scores"][name] for name in ("all", "old", "new", "nc1")]
    assert ours == pytest.approx([result.all, result.old, result.new, nc1])


def test_its_parts_agree_with_scipy_and_scikit_learn(run_js):
    rng = np.random.default_rng(0)
    for size in range(2, 17):
        table, points = rng.integers(0, 6, (size, size)), rng.normal(size=(40, 16))
        match = run_js("bestMatch", table.tolist())
        assert sorted(match) == list(range(size))
        assert table[range(size), match].sum() == table[linear_sum_assignment(table, maximize=True)].sum()
        clusters = run_js("([points, k]) => ward(points, k)", [points.tolist(), size])
        assert adjusted_rand_score(clusters, fcluster(linkage(points, "ward"), size, "maxclust")) == 1
        centres = points[:size] / np.linalg.norm(points[:size], axis=1, keepdims=True)
        np.testing.assert_allclose(run_js("nearestSimplex", centres.tolist()), nearest_etf(centres), atol=1e-5)
    flat = np.array(run_js("nearestSimplex", [[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]]))
    np.testing.assert_allclose(flat @ flat.T, (4 * np.eye(4) - 1) / 3, atol=1e-5)
    look = "(points) => { const map = new Tsne(40, new Random(0)); map.lookAt(points, 5); return map.affinity; }"
    ours = np.array(run_js(look, points.tolist()))
    theirs = squareform(_joint_probabilities(squareform(pdist(points, "sqeuclidean")), 5, False))
    np.testing.assert_allclose(ours + ours.T, theirs, atol=1e-4)


def test_every_experiment_shows_its_point_on_its_own_seed(run_js, data):
    outcomes = run_js(
        """(photos) => Object.entries(EXPERIMENTS).map(([name, experiment]) => {
          const { setup, method, seed, sides, epochs, judge, usual } = experiment;
          const script = new Script(photos, { setup, method, seed });
          script.startWith(sides);
          const trained = sides.map((_, number) => new Side(script, number));
          for (const side of trained) while (side.step < epochs * side.perEpoch) side.advance();
          return [name, judge(trained.map(({ frame }) => frame.scores))[0] === usual];
        })""",
        data,
    )
    assert (len(outcomes), [name for name, shows in outcomes if not shows]) == (7, [])
