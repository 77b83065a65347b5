"""The model card that travels in a .gcd or .onnx file."""

import re

from gcd_core.runs.learned import Learned, without_paths
from gcd_core.runs.reader import Run

_FRAMINGS = {"whole": "squeezed whole into a square", "centre": "cropped to a square at its centre"}


def model_card(run: Run, learned: Learned) -> str:
    """As Markdown. It names no file, folder or site."""
    state, settings, check = learned.placer.state, without_paths(learned.training.settings), run.spot_check()
    by_person = state.category[~state.open & ~state.excluded].tolist()
    rows = [
        f"| {_as_text(state.names[at])} | {size:,} | {by_person.count(at):,} |"
        for at, size in enumerate(state.sizes)
        if size
    ]
    what = "the crop of one object" if len(run.frame_table) else "an image"
    reads = (
        f"It reads {what} as upright RGB, {_FRAMINGS[settings.get('framing', 'centre')]}. Its backbone is "
        f"{_as_text(settings['backbone'])}, at {settings['image_size']} px unless a size follows the name. "
        "That backbone's own licence applies."
    )
    if learned.input == "vectors":
        width = learned.placer.model.features.shape[1]
        reads = f"It reads vectors of {width} features, from the extractor that made its own."
    taught = "It names an image by a linear classifier, which a person's answers taught."
    untaught = f"It names an image by the rule of its method: {run.summary.get('prediction_rule', 'its own')}."
    corrected = " It was fitted with the sites' effects removed, so give it many images of one site at a time."
    parts = [
        f"# A classifier for {len(rows):,} categories",
        f"GCD Explorer made it with {_as_text(run.method_info.title)}, from {state.sizes.sum():,} images. A person "
        f"labelled or checked {len(by_person):,} of those, and the model sorted the rest.",
        f"{reads} {untaught if learned.placer.classifier is None else taught}",
        "## Accuracy",
        "No spot check was made, so its accuracy is not known."
        if check is None
        else f"On its own images, {check.summary()}",
        "Expect less at other places, in other seasons or with other cameras. It gives an image of an unseen class "
        "the nearest of its names." + corrected * (learned.placer.model.site_effects is not None),
        "## Categories",
        "\n".join(["| Name | Images | Labelled or checked |", "|---|---|---|", *rows]),
    ]
    return "\n\n".join(parts) + "\n"


def _as_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#!&])", r"\\\1", text)
