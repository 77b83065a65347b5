"""Files of a model on huggingface.co or in a folder, and what is still to be downloaded."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from gcd_core.errors import GCDError, first_line, option
from gcd_core.support.files import allowed

WEIGHTS = "model.safetensors"
REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}
"""The commits that docs/explanation/results.md measured. Any other model is taken at its latest."""

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


def fetch(name: str, file: str, fix: str = "") -> Path:
    """A copy on disk is used without asking the network. `fix` is the advice if the model has no such file."""
    if found := find(name, file):
        return found
    fix = fix or f"Give a whole model in the transformers format, with its weights in one {WEIGHTS}."
    raise GCDError(f"The model {name} has no {file}. {fix}")


def find(name: str, file: str) -> Path | None:
    if Path(name).is_dir():
        return allowed(Path(name)) / file if Path(name, file).is_file() else None
    with downloading(name):
        try:
            return Path(
                _on_disk(name, file) or huggingface_hub.hf_hub_download(name, file, revision=REVISIONS.get(name))
            )
        except errors.EntryNotFoundError as error:
            if isinstance(error, errors.LocalEntryNotFoundError):  # The hub did not answer.
                raise
            return None


def bytes_to_download(name: str) -> int:
    """0 if the weights are on disk, or if the hub does not say; the download then explains any fault."""
    with suppress(Exception):  # The hub's errors share no base class.
        if not Path(name).is_dir() and not _on_disk(name, WEIGHTS):
            url = huggingface_hub.hf_hub_url(name, WEIGHTS, revision=REVISIONS.get(name))
            return huggingface_hub.get_hf_file_metadata(url).size or 0
    return 0


def _on_disk(name: str, file: str) -> str:
    cached = huggingface_hub.try_to_load_from_cache(name, file, revision=REVISIONS.get(name))
    return cached if isinstance(cached, str) else ""


@contextmanager
def downloading(name: str) -> Iterator[None]:
    """Explain any fault in getting a model's files."""
    fault = f"Could not get the weights of {name}"
    try:
        yield
    except errors.GatedRepoError as error:
        raise GCDError(f"{fault}: it is gated. Accept its terms on huggingface.co, and set HF_TOKEN.") from error
    except errors.RepositoryNotFoundError as error:
        raise GCDError(f"{fault}: there is no such model. Check the name; a private one needs HF_TOKEN.") from error
    except Exception as error:
        raise GCDError(
            f"{fault} ({first_line(error)}). Check the name and the connection to huggingface.co, "
            f"or choose a backbone that is on disk with {option('backbone')} or {option('weights')}."
        ) from error
