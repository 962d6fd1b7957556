"""A plugin that misbehaves is named, and cannot corrupt a run."""

import pytest

import mindflay
from mindflay.testing import example_epochs

HEAD = "import os, sys\nimport numpy as np\nfrom mindflay.plugins import *\nfrom mindflay.plugins import ArrayBackend\n"
MODEL = "@hookimpl\ndef mindflay_models(): return [Model(name='mine', target='rogue:fit')]\n"
FORMAT = (
    "@hookimpl\ndef mindflay_formats(): return [Format(name='r', summary='', suffixes=('.r',), read='rogue:read')]\n"
)
BACKEND = "@hookimpl\ndef mindflay_backends(): return [Backend(name='r', summary='', arrays='rogue:Arrays')]\n"
MODEL = MODEL.replace("target=", "summary='', target=")
ARRAYS = "class Arrays(ArrayBackend):\n xp = np\n def __init__(self, device): pass\n def to_numpy(self, x): return x\n"


@pytest.fixture
def with_plugin(tmp_path, shell):
    mindflay.write(example_epochs(), tmp_path / "x.h5")
    (tmp_path / "x.r").write_text("content")
    info = tmp_path / "site" / "rogue-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: rogue\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[mindflay]\nrogue = rogue\n")

    def run(source, line, status=0, **variables):
        (tmp_path / "site" / "rogue.py").write_text(HEAD + source)
        return shell(line, status, PYTHONPATH=str(tmp_path / "site"), **variables)

    return run


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("raise RuntimeError('no licence')", "no licence"),
        ("sys.exit(0)", "SystemExit"),
        ("@hookimpl\ndef mindflay_backends(): return [Backend(name='numpy', summary='')]", "taken by mindflay"),
        ("@hookimpl\ndef mindflay_models(): return ['lda']", "not a Model"),
        ("@hookimpl\ndef mindflay_modles(): return []", "mindflay_modles"),
        ("def mindflay_models(): return []", "@hookimpl"),
        (FORMAT.replace("('.r',)", "('.r')"), "must be a tuple"),
    ],
)
def test_a_plugin_that_fails_to_load_is_left_out(with_plugin, tmp_path, source, reason):
    done = with_plugin(source, "mindflay decode x.h5 > scores.mfs && mindflay plugins")
    assert "Plugin rogue is left out" in done.stderr
    assert reason in done.stdout
    assert mindflay.read(tmp_path / "scores.mfs")["score"].max() > 0.9


def test_plugins_can_be_disabled(with_plugin):
    done = with_plugin("raise RuntimeError", "mindflay plugins", MINDFLAY_NO_PLUGINS="1")
    assert "rogue" not in done.stdout + done.stderr


def test_what_a_plugin_prints_stays_out_of_the_pipe(with_plugin, tmp_path):
    noisy = "def noise(): print('hello'); os.write(1, b'hello')\nnoise()\n"
    fit = "def fit(x, y, task):\n noise()\n return lambda tested: tested[..., 1:2]\n"
    assert "hello" in with_plugin(noisy + MODEL + fit, "mindflay decode x.h5 --model mine > scores.mfs").stderr
    assert mindflay.read(tmp_path / "scores.mfs")["score"].max() > 0.8


@pytest.mark.parametrize(
    ("source", "arguments", "reason"),
    [
        (MODEL + "def fit(x, y, task): raise KeyError('oops')", "x.h5 --model mine", "oops"),
        (MODEL + "def fit(x, y, task): sys.exit(0)", "x.h5 --model mine", "SystemExit"),
        (MODEL + "def fit(x, y, task): return lambda x: x[0]", "x.h5 --model mine", "returned shape"),
        (MODEL + "def fit(x, y, task): return lambda x: x[..., :1] * np.nan", "x.h5 --model mine", "NaN"),
        (MODEL, "x.h5 --model mine", "cannot load"),
        (FORMAT + "def read(*arguments): sys.exit(0)", "x.r", "SystemExit"),
        (FORMAT + "def read(*arguments): return [1]", "x.r", "returned a list"),
        (BACKEND + ARRAYS + " def solve_positive(self, a, b): return b[0]", "x.h5 --backend r", "wrong shape"),
        (BACKEND + ARRAYS + " def rank_sums(self, a, b): sys.exit(0)", "x.h5 --backend r", "SystemExit"),
    ],
    ids=range(9),
)
def test_a_plugin_that_fails_in_a_run_is_named(with_plugin, tmp_path, source, arguments, reason):
    done = with_plugin(source, f"mindflay decode {arguments} -o scores.nc", status=1)
    assert "lugin rogue" in done.stderr
    assert reason in done.stderr
    assert not (tmp_path / "scores.nc").exists()
