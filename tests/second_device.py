"""A simulated accelerator, and a program that trains and predicts with every method on it.

Its tensors hold real values on the CPU, but refuse what a GPU refuses: mixing with CPU tensors, `.numpy()`, and
(as MPS does) float64. It shows that data is moved where it must be, and nothing about a real device's kernels.
Registering a device cannot be undone, so this runs in a process of its own: second_device.py IMAGES OUT.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

import gcd_core
from gcd_core.analysis import tsne
from gcd_core.learn.methods.base import Method
from gcd_core.learn.registry import BUILT_IN
from gcd_core.workflows import train
from tests.support import TINY, blobs

_setup_privateuseone_for_python_backend("sim")
SIM, CPU, aten = torch.device("sim", 0), torch.device("cpu"), torch.ops.aten
INDEXING = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default)


class OnDevice(torch.Tensor):
    operations = 0

    @staticmethod
    def __new__(cls, values):
        if values.dtype == torch.float64:
            raise TypeError("The simulated device has no float64.")
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=SIM, **layout)
        tensor.held = values
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    def tolist(self):
        return self.held.tolist()

    def __deepcopy__(self, memo):
        copy = OnDevice(self.held.clone())
        return memo.setdefault(
            id(self), torch.nn.Parameter(copy, self.requires_grad) if hasattr(self, "_is_param") else copy
        )

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        OnDevice.operations += 1
        checked = (args[0], args[2:]) if operation in INDEXING else (args, kwargs)  # Indices may stay on the CPU.
        strangers = [x for x in tree_leaves(checked) if torch.is_tensor(x) and not isinstance(x, OnDevice) and x.ndim]
        if strangers and operation is not aten.copy_.default:
            raise RuntimeError(f"Expected all tensors to be on the same device in {operation}.")
        held_args, held_kwargs = tree_map_only(OnDevice, lambda x: x.held, (args, kwargs))
        leaves = held_kwargs.get("device") == CPU
        if "device" in held_kwargs:
            held_kwargs["device"] = CPU
        result = operation(*held_args, **held_kwargs)
        if operation is aten.copy_.default:
            return args[0]
        if leaves or result is None:
            return result
        return return_and_correct_aliasing(operation, args, kwargs, tree_map_only(torch.Tensor, OnDevice, result))


def make(operation):
    """Creation has no tensor to dispatch on."""
    return lambda *args, **kwargs: OnDevice(operation(*args, **kwargs | {"device": CPU}))


LIBRARY = torch.library.Library("aten", "IMPL")
for factory in (aten.empty.memory_format, aten.empty_strided.default, aten.arange.default, aten.eye.default):
    LIBRARY.impl(factory, make(factory), "PrivateUse1")
LIBRARY.impl("_copy_from", lambda source, target, wait=False: (target.held.copy_(source), target)[1], "PrivateUse1")


class Faulty(Method):
    """The controls: each makes a mistake that only a second device shows."""

    class Settings(Method.Settings):
        mistake: str = ""

    def __init__(self, task, settings):
        super().__init__(task, settings)
        self.head = torch.nn.Linear(task.width, 4)

    def losses(self, batch):
        z = self.head(batch.features)
        mistakes = {
            "none": lambda: z,
            "mixed": lambda: z * torch.ones(4),
            "numpy": lambda: z * float(z.detach().numpy().mean()),
            "float64": lambda: z.double(),
        }
        return {"loss": mistakes[self.settings.mistake]().square().mean()}


def outcome(data, out, **settings):
    """The run's accuracy, and how well it predicts its own images again."""
    before = OnDevice.operations
    run = gcd_core.discover(data, out, known_classes=2, **TINY | {"device": "sim"} | settings)
    trained = OnDevice.operations
    again = gcd_core.predict(run, data, device="sim", method=settings["method"]).set_index("image")["category"]
    own = run.predictions().set_index("image")["category"]
    return {
        "all": run.summary["all"],
        "again": (again[own.index] == own).mean(),
        "training": trained - before,
        "predicting": OnDevice.operations - trained,
    }


def main(images, out):
    # Maps are drawn by NumPy alone, and two probes take the same path as many. Both would only add time.
    tsne.next_frame = lambda embedding, previous: embedding[:, :2]
    train.probe_rows = lambda run: np.arange(2)
    vectors = out / "vectors.npz"
    points, truth, _ = blobs(per_class=12)
    np.savez(vectors, features=points, labels=truth)
    quick = {"epochs": 1, "batch_size": 24, "hidden": 16}
    cases = {name: (images, {"method": name}) for name in BUILT_IN}
    cases["fresh views"] = images, {"method": "cleargcd", "views": "fresh", "blocks": 2, "lr": 1e-4}
    cases["head only"] = images, {"method": "simgcd", "blocks": 0}
    cases["vectors"] = vectors, {"method": "auto"}
    found = {}
    for name, (data, settings) in cases.items():
        trains = {} if "kmeans" in name else quick
        found[name] = outcome(data, out / name, **trains, **settings)
    for mistake in ("none", "mixed", "numpy", "float64"):
        try:
            gcd_core.discover(
                vectors, known_classes=2, method=Faulty, mistake=mistake, device="sim", record="final", **quick
            )
            found[f"control: {mistake}"] = ""
        except (RuntimeError, TypeError) as error:
            found[f"control: {mistake}"] = str(error)
    print(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
