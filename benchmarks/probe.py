"""What a backbone's frozen features allow when there is nothing to discover: logistic regression, by labels per class.

Name the data with every class known. It trains on labelled images and is scored on the unlabelled ones.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks import common
from gcd_core.cluster.geometry import normalise
from gcd_core.data.dataset import Dataset
from gcd_core.learn.backbone.devices import choose_device
from gcd_core.learn.encoders import build_encoder
from gcd_core.learn.methods.base import to_numpy
from gcd_core.learn.registry import resolve
from gcd_core.settings import schema
from gcd_core.support.progress import silent

_SHARES = (0.25, 0.5, 1)
"""Of each class's labels."""
_DRAWS = 3


def accuracy(dataset: Dataset, features: np.ndarray, share: float, seed: int) -> float:
    labels = pd.Series(dataset.labels)
    shown = labels[labels >= 0].groupby(labels).sample(frac=share, random_state=seed)
    model = LogisticRegression(C=100, max_iter=1000).fit(features[shown.index], shown)
    names = np.array(dataset.known)[model.predict(features)]
    return float((names == [item.truth for item in dataset.items])[labels < 0].mean())


def main() -> None:
    command = common.parser(__doc__, data="?", out=False)
    command.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    options = command.parse_args()
    dataset = options.data.load()
    settings = resolve({"method": "ss-kmeans", **schema.parse_assignments(options.set)}, dataset.suggested).settings
    encoder, _ = build_encoder(dataset.training, settings, choose_device(settings.device), silent)
    encoder.start()
    features = normalise(to_numpy(encoder.frozen))
    per_class, rows = (dataset.labels >= 0).sum() / len(dataset.known), []
    for share in _SHARES:
        scores = [accuracy(dataset, features, share, seed) for seed in range(_DRAWS if share < 1 else 1)]
        rows.append((f"{share * per_class:.0f}", common.mean_and_sd(scores)))
    print(common.markdown(pd.DataFrame(rows, columns=["Labels per class", "Accuracy"])))


if __name__ == "__main__":
    main()
