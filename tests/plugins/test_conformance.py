"""The built-ins pass the suite that plugin authors get, and the networks do what linear models cannot."""

import numpy as np
import pytest

import mindflay
from mindflay import testing
from mindflay.analyses.decoding.options import SOLVERS
from mindflay.plugins import Command
from mindflay.plugins.loader import BUILT_IN, registry


@pytest.mark.parametrize("backend", ["sklearn", "torch"])
def test_backends(backend):
    testing.check_backend(backend)


@pytest.mark.parametrize("model", SOLVERS)
@pytest.mark.parametrize("backend", ["numpy", "sklearn"])
def test_linear_models(model, backend):
    testing.check_model(model, backend)


@pytest.mark.parametrize("backend", ["torch", "tensorflow"])
def test_networks(backend):
    testing.check_model("mlp", backend, param={"steps": 50})


@pytest.mark.parametrize("name", ["fif", "hdf5", "tfrecord", "netcdf", "json", "table"])
def test_formats(name):
    testing.check_format(name)


@pytest.mark.parametrize("name", [c.name for c in registry().all(Command) if registry().owners[c] == BUILT_IN])
def test_commands(name):
    testing.check_command(name)


def test_thread_executor():
    testing.check_executor("threads")


def test_the_main_help_imports_no_numerical_library(shell):
    imported = shell("python -X importtime -m mindflay --help").stderr
    assert " typer\n" in imported
    assert not any(f" {name}\n" in imported for name in ("numpy", "pandas", "scipy", "xarray", "mne"))


def test_shell_completion(shell):
    complete = "_MINDFLAY_COMPLETE=complete_bash COMP_WORDS='mindflay {}' COMP_CWORD={} mindflay"
    assert shell(complete.format("dec", 1)).stdout.split() == ["decode"]
    assert shell(complete.format("decode --metric bal", 3)).stdout.split() == ["balanced-accuracy"]


@pytest.mark.parametrize("backend", ["torch", "tensorflow"])
def test_networks_solve_xor_quietly(backend, shell, tmp_path):
    data = np.random.default_rng(0).standard_normal((400, 3, 3))
    labels = (data[:, 0, 2] * data[:, 1, 2] > 0).astype(int)
    mindflay.write(mindflay.Epochs.from_arrays(data, labels, sfreq=10), tmp_path / "xor.h5")
    done = shell(f"mindflay generalize xor.h5 --model mlp --backend {backend} --folds 2 --quiet > scores.mfs")
    assert done.stderr == ""
    score = mindflay.read(tmp_path / "scores.mfs")["score"].values[0]
    assert score[2, 2] > 0.95
    assert np.abs(score[:2] - 0.5).max() < 0.12
    assert mindflay.decode(data, labels)["score"][0, 2] < 0.6


def test_a_network_predicts_a_continuous_target():
    data = np.random.default_rng(0).standard_normal((300, 2, 1))
    epochs = mindflay.Epochs.from_arrays(data, metadata={"size": 100 + 5 * np.abs(data[:, 0, 0])})
    assert mindflay.decode(epochs, target="size", model="mlp", backend="torch", metric="r2", folds=2)["score"] > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "mlp"}, "use --backend torch or tensorflow"),
        ({"backend": "tensorflow"}, "Choose from: mlp"),
        ({"backend": "torch", "device": "cuda:99"}, "Use --device cpu"),
        ({"backend": "torch", "model": "mlp", "param": "layers=3"}, "Choose from: hidden_units"),
        ({"backend": "keras"}, "Choose from: numpy"),
    ],
)
def test_nothing_falls_back_silently(options, message):
    with pytest.raises(mindflay.UsageError, match=message):
        mindflay.decode(testing.example_epochs(), **options)


def test_a_missing_extra_gives_its_install_line(shell):
    hidden = "import sys; sys.modules['torch'] = None; from mindflay.cli.app import main; main()"
    assert "pip install '.[torch]'" in shell(f'python -c "{hidden}" decode x.fif --backend torch', status=2).stderr
    assert "Unavailable: needs torch" in shell(f'python -c "{hidden}" plugins').stdout
