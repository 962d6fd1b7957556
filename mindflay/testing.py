"""A conformance suite for plugins. Each check takes a registered name, and raises AssertionError on a fault.

Call them from any test runner, with the plugin installed.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

import mindflay
from mindflay.analyses.decoding.options import SOLVERS
from mindflay.data.epochs import Epochs
from mindflay.options import Distributing
from mindflay.plugins import Executor, Format
from mindflay.plugins.loader import registry


def example_epochs(n_classes: int = 2, effect: float = 1.0, seed: int = 0) -> Epochs:
    """40 trials a class of 4 channels × 12 times. Classes differ in mean and covariance from the seventh time on."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(40 * n_classes) % n_classes)
    data = rng.standard_normal((len(labels), 4, 12))
    data[np.arange(len(labels)), labels % 4, 6:] += effect * (3 + 2 * rng.standard_normal((len(labels), 6)))
    names = np.array([f"class {label}" for label in labels])
    return Epochs.from_arrays(data, names, sfreq=100, channels=["Fz", "Cz", "Pz", "Oz"], units="uV")


def check_backend(name: str, device: str = "cpu", models: tuple[str, ...] = SOLVERS) -> None:
    """mindflay's solvers give the scores on this backend that they give on NumPy, within 0.01 AUC."""
    for model in models:
        epochs = example_epochs(3 if model == "logistic" else 2, effect=0.3)
        expected = mindflay.generalize(epochs, model=model)["score"]
        found = mindflay.generalize(epochs, model=model, backend=name, device=device)["score"]
        assert_allclose(found, expected, atol=0.01, err_msg=f"{model} on {name} differs from numpy")


def check_model(name: str, backend: str = "numpy", **options: Any) -> None:
    """The model finds an effect among two and three classes, stays at chance on noise, and repeats exactly."""

    def scores(epochs: Epochs, **more: Any) -> Any:
        return mindflay.decode(epochs, model=name, backend=backend, folds=2, **options, **more)["score"].values[0]

    two, three = scores(example_epochs(2), jobs=1), scores(example_epochs(3))
    assert two[-1] > 0.8, f"{name} scores {two[-1]:.2f} on a clear effect. Is a high decision the second class?"
    assert three[-1] > 0.8, f"{name} scores {three[-1]:.2f} on three classes. Are the outputs in class order?"
    chance = scores(example_epochs(effect=0, seed=1)).mean()
    assert abs(chance - 0.5) < 0.12, f"{name} scores {chance:.2f} on noise"
    assert_allclose(scores(example_epochs(2), jobs=2), two, err_msg=f"{name} does not repeat. Use task.seed.")


def check_format(name: str) -> None:
    """What the format writes it reads back, and a cut file is refused."""
    format_ = registry().get(Format, name)
    assert (format_.read and format_.write) or (format_.read_result and format_.write_result), (
        f"{name} does not both read and write, so test it against a file of your own"
    )
    epochs = example_epochs()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"an example{format_.suffixes[0]}"
        if format_.read_result and format_.write_result:
            result = mindflay.decode(epochs)
            mindflay.write(result, path)
            assert_allclose(mindflay.read(path)["score"], result["score"], rtol=1e-6)
        if not (format_.read and format_.write):
            return
        mindflay.write(epochs, path)
        found = mindflay.read(path)
        assert_allclose(found.data, epochs.data, rtol=1e-5, err_msg="The samples changed. Are they read in volts?")
        assert_allclose(found.times, epochs.times, atol=1e-6, err_msg="The times changed")
        assert found.channels.names == epochs.channels.names, "The channel names changed"
        assert list(found.trials["event"]) == list(epochs.trials["event"]), "The labels changed"
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 1])
        try:
            mindflay.read(path)
        except mindflay.DataError:
            return
    raise AssertionError(f"{name} read half of a file without an error")


def check_command(name: str) -> None:
    """The subcommand has a help page, and imports no numerical library to show it."""
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mindflay", name, "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "Usage" in done.stdout, f"`mindflay {name} --help` fails: {done.stderr[-500:]}"
    assert " numpy\n" not in done.stderr, f"`mindflay {name} --help` imports NumPy. Import it inside the function."


def check_executor(name: str, scheduler: str | None = None) -> None:
    """Outcomes come back in order, and a task's error reaches the caller."""
    executor = registry().get(Executor, name)
    run, running = registry().resolve(executor, executor.target), Distributing(jobs=2, scheduler=scheduler)
    assert list(run(int, iter("31415926"), running)) == [3, 1, 4, 1, 5, 9, 2, 6], f"{name} changes the order"
    try:
        list(run(int, iter("3x"), running))
    except ValueError:
        return
    raise AssertionError(f"{name} swallowed an error")
