"""Files of a model on huggingface.co or in a folder, and what is still to be downloaded."""

import logging
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import huggingface_hub

from gcd_core.errors import GCDError, explaining, option
from gcd_core.support.files import allowed

WEIGHTS = "model.safetensors"

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)


def fetch(name: str, file: str) -> Path:
    """A copy on disk is used without asking the network."""
    if Path(name).is_dir():
        if not Path(name, file).is_file():
            raise GCDError(f"The model folder {name} has no {file}. Copy the whole model there.")
        return allowed(Path(name)) / file
    with downloading(name):
        cached = huggingface_hub.try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(name, file))


def bytes_to_download(name: str) -> int:
    """0 if the weights are on disk, or if the hub does not say; the download then explains any fault."""
    with suppress(Exception):  # The hub's errors share no base class.
        if not Path(name).is_dir() and not isinstance(huggingface_hub.try_to_load_from_cache(name, WEIGHTS), str):
            return huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, WEIGHTS)).size or 0
    return 0


def downloading(name: str) -> AbstractContextManager[None]:
    """Explain any fault in getting a model's files."""
    fix = (
        "Check the name and the connection to huggingface.co, "
        f"or choose a backbone that is on disk with {option('backbone')} or {option('weights')}."
    )
    return explaining(f"Could not get the weights of {name}", fix, Exception)
