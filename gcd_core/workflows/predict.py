"""Apply a finished run to new images."""

import numpy as np
import pandas as pd

from gcd_core.cluster.geometry import unit
from gcd_core.data.dataset import Dataset, with_own_columns
from gcd_core.learn.inference import Inference
from gcd_core.runs.learned import Learned
from gcd_core.runs.originals import Originals
from gcd_core.runs.reader import Run
from gcd_core.support.labels import FITS_NOTHING
from gcd_core.support.progress import Progress

_COLUMNS = ["image", "category", "kind", "labelled", "score", "fits_nothing", "confidence"]


def predict(run: Run, dataset: Dataset, method: object, device: str, progress: Progress) -> pd.DataFrame:
    """One row per image, sorted by name. An image of the run keeps its category."""
    if not len(dataset):  # Every frame is empty.
        return pd.DataFrame(columns=_COLUMNS)
    state = run.store.start if run.state.excluded.all() else run.state
    learned, originals = Learned.of(run, state), Originals(run)
    own = method if learned.training.settings["method"] == run.method else None
    new, model = Inference(learned, own, device).encode(dataset.training, progress), learned.placer.model
    category, confidence, fits_nothing = learned.placer(new)
    for at, item in enumerate(dataset.items):
        for row in [row for row in originals.rows_of(item) if not state.excluded[row]][:1]:
            category[at], confidence[at] = state.category[row], state.confidence[row]
    score = np.einsum("nd,nd->n", new.embedding, state.centres(unit(model.embedding))[category])
    values = (
        [item.name for item in dataset.items],
        np.array(state.names, dtype=object)[category],
        np.where(fits_nothing, FITS_NOTHING, state.kinds(category)),
        False,
        score.astype(float).round(4),
        fits_nothing,
        confidence.astype(float).round(3),
    )
    table = pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))
    if dataset.known:  # A person's classes stand beside the model's, to be compared.
        table["given class"] = [item.label for item in dataset.items]
    return with_own_columns(table, dataset.table()).sort_values("image", ignore_index=True)
