"""The three solvers, against planted structure, closed forms and independent optimisers."""

import numpy as np
import pytest
from analyses.fusion.planted import archetypes, cosines, matrices, sources
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes, subspace_angles
from scipy.optimize import nnls
from sklearn.linear_model import ElasticNet

from mindflay import fuse
from mindflay.analyses.fusion.archetypes import Archetypes, DirectionalArchetypes
from mindflay.analyses.fusion.model import Group, Penalty, Stopping
from mindflay.analyses.fusion.rotation import sparsest_rotation
from mindflay.analyses.fusion.sparse_pca import SparsePCA
from mindflay.compute.arrays import ArrayBackend
from mindflay.plugins.builtin.numpy_arrays import NumpyArrays

SETTINGS = {"spca": {"l1": 0.01, "l2": 0.05}, "aa": {"model": "aa"}, "daa": {"model": "daa"}}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def unit(blocks):
    return blocks / np.linalg.norm(blocks, axis=(-2, -1), keepdims=True)


def simplex_least_squares(matrix, target):
    """A heavy row of ones makes non-negative least squares keep the sum at 1."""
    return nnls(np.vstack([matrix, np.full(matrix.shape[1], 1e4)]), np.append(target, 1e4), maxiter=10_000)[0]


def test_planted_sources_are_recovered_with_exact_zeros(rng):
    (data,), maps, courses = sources(rng, jitter=0.005)
    result = fuse(data, components=3, l1=0.02, l2=0.05)
    generator, mixing = matrices(result)
    assert cosines(mixing[:, 0], courses).max(axis=1).min() > 0.99
    assert cosines(result["topography"].values, maps.mT).max(axis=1).min() > 0.99
    assert (generator == 0).mean() > 0.75
    assert result.attrs["converged"]


@pytest.mark.parametrize("shape", [(40, 15), (10, 60)])
def test_one_block_without_penalty_gives_the_principal_components(rng, shape):
    data = rng.standard_normal((shape[0], 8)) * 0.7 ** np.arange(8) @ rng.standard_normal((8, shape[1]))
    start = rng.standard_normal((shape[1], 3))
    result = fuse(data, components=3, l1=0, l2=0, normalise=False, start=start, tolerance=1e-13)
    _, values, axes = np.linalg.svd(data)
    assert subspace_angles(matrices(result)[0], axes[:3].T).max() < 1e-4
    assert np.diag(cosines(matrices(result)[0].T, axes[:3])) == pytest.approx(1)
    assert result["objective"].values[-1] == pytest.approx(np.square(values[3:]).sum())


@pytest.mark.parametrize("mixing", ["subject", "group"])
def test_sparse_pca_is_a_fixed_point_of_procrustes_and_scikit_learns_elastic_net(rng, mixing):
    (data,), *_ = sources(rng, n_sensors=20, jitter=0.02, noise=0.2)
    mask, l1, l2 = np.arange(60) >= 10, 0.01, 0.1
    result = fuse(data, components=3, l1=l1, l2=l2, mask=mask, mixing=mixing, tolerance=1e-14)
    generator, ours = matrices(result)
    blocks = unit(data) if mixing == "subject" else unit(data).reshape(1, -1, 60)
    padded = np.pad(blocks @ generator, ((0, 0), (0, 0), (0, 57)))
    theirs = np.stack([orthogonal_procrustes(w, x)[0][:3] for w, x in zip(padded, blocks, strict=True)])
    np.testing.assert_allclose(ours.reshape(theirs.shape), theirs, atol=1e-9)
    net = ElasticNet(alpha=(l1 / 2 + l2) / 80, l1_ratio=l1 / (l1 + 2 * l2), fit_intercept=False, tol=1e-12)
    weights = net.fit(blocks.reshape(80, 60)[:, mask], (blocks @ theirs.mT).reshape(80, 3)).coef_.T
    np.testing.assert_allclose(generator[mask], weights, atol=1e-5)
    assert np.array_equal(generator[mask] == 0, weights == 0)
    assert not generator[~mask].any()
    loss = np.square(blocks - blocks @ generator @ theirs).sum()
    assert result["objective"].values[-1] == pytest.approx(
        loss + l1 * np.abs(generator).sum() + l2 * (generator**2).sum()
    )


def test_a_tiny_l1_still_decides_the_rotation(rng):
    (data,), _, courses = sources(rng)
    mixing = matrices(fuse(data, components=3, l1=1e-7, l2=0.1))[1]
    assert cosines(mixing[:, 0], courses).max(axis=1).min() > 0.98


def test_rotation_matches_a_search_over_angles(rng):
    generator, angles = rng.standard_normal((30, 2)), np.linspace(0, np.pi / 2, 20_000)
    turns = np.array([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]]).transpose(2, 0, 1)
    turned = sparsest_rotation(generator)
    assert np.abs(turned).sum() == pytest.approx(np.abs(generator @ turns).sum(axis=(1, 2)).min(), rel=1e-5)
    np.testing.assert_allclose(turned @ turned.T, generator @ generator.T, atol=1e-12)


def test_planted_archetypes_are_recovered(rng):
    data, corners, weights = archetypes(rng)
    result = fuse(data, model="aa", components=3)
    generator, mixing = matrices(result)
    order = generator[:3].argmax(axis=1)
    np.testing.assert_allclose(mixing[:, 0, order], weights, atol=1e-4)
    np.testing.assert_allclose(result["topography"].values[:, order], corners.mT, atol=1e-4)


def test_archetypes_are_a_fixed_point_of_scipys_least_squares(rng):
    data = unit(archetypes(rng, n_samples=25)[0] + 0.5 * rng.standard_normal((3, 8, 25)))
    result = fuse(data, model="aa", components=3, tolerance=1e-13)
    generator, mixing = matrices(result)[0], matrices(result)[1][:, 0]
    for block, ours in zip(data, mixing, strict=True):
        theirs = [simplex_least_squares(block @ generator, sample) for sample in block.T]
        np.testing.assert_allclose(ours.T, theirs, atol=1e-4)
    residual = data - data @ generator @ mixing
    assert result["objective"].values[-1] == pytest.approx(np.square(residual).sum())
    # At the optimum, each archetype uses only the samples with the steepest descent.
    descent = (data.mT @ residual @ mixing.mT).sum(axis=0)
    assert (descent.max(axis=0) - (descent * generator).sum(axis=0)).max() < 1e-6


def test_directions_are_recovered_whatever_their_signs_and_lengths(rng):
    data, corners, _ = archetypes(rng)
    flipped = data * rng.choice([-1, 1], (3, 1, 50)) * rng.uniform(0.2, 5, (3, 1, 50))
    result = fuse(flipped, model="daa", components=3)
    assert cosines(result["topography"].values, corners.mT).max(axis=1).min() > 0.9999
    assert result["objective"].values[-1] == pytest.approx(-150)
    assert fuse(flipped, model="aa", components=3).attrs["explained"] < 0.95


def test_daa_reports_its_own_objective_with_each_modalitys_mixing_and_runs_to_convergence(rng):
    data = {name: archetypes(rng)[0] + rng.standard_normal((3, 8, 50)) for name in ("eeg", "mag")}
    result = fuse(data, model="daa", components=3, test={name: x + 1 for name, x in data.items()})
    objective = held_out = 0.0
    for name, blocks in data.items():
        maps = result["topography"].values[..., result["channel_type"].values == name]
        modelled = maps.mT @ result["mixing"].sel(modality=name, condition="all").values
        objective -= np.square(np.diagonal(cosines(blocks.mT, modelled.mT), axis1=1, axis2=2)).sum()
        held_out += np.square(np.diagonal(cosines(blocks.mT + 1, modelled.mT), axis1=1, axis2=2)).sum()
    assert result["objective"].values[-1] == pytest.approx(objective)
    assert result["held_out_loss"].item() == pytest.approx(1 - held_out / 300, abs=2e-3)
    assert result["objective"].values[-1] < result["objective"][6] - 1e-3


@pytest.mark.parametrize("model", SETTINGS)
def test_the_objective_is_no_higher_than_adams(rng, model, monkeypatch, request):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(request.config.rootpath / "benchmarks" / "peers")
    import fuse_adam

    data = unit(sources(rng, n_subjects=3, jitter=0.01, noise=0.1)[0][0])
    blocks = [torch.from_numpy(np.stack([fuse_adam.directions(x) for x in data]) if model == "daa" else data)]
    penalties = {"l1": 0.01, "l2": 0.1} if model == "spca" else {}
    ours = fuse(data, model=model, components=3, **penalties)["objective"].values[-1]
    assert ours <= min(fuse_adam.solve(model, blocks, blocks, 3, 400))


@given(
    model=st.sampled_from(list(SETTINGS)),
    mixing=st.sampled_from(["subject", "modality", "group"]),
    sensors=st.lists(st.integers(3, 25), min_size=1, max_size=2),
    n_samples=st.integers(4, 16),
    n_components=st.integers(1, 3),
    seed=st.integers(0, 1000),
)
def test_constraints_hold_and_the_objective_never_rises(model, mixing, sensors, n_samples, n_components, seed):
    rng = np.random.default_rng(seed)
    data = {f"m{index}": rng.standard_normal((2, n, n_samples)) for index, n in enumerate(sensors)}
    result = fuse(data, mixing=mixing, components=n_components, tolerance=1e-6, **SETTINGS[model])
    generator, weights = matrices(result)
    assert (np.diff(result["objective"]) <= 1e-9).all()
    assert (generator[np.abs(generator).argmax(axis=0), np.arange(n_components)] > 0).all()
    if model == "spca":
        assert np.abs(weights @ weights.mT - np.eye(n_components)).max() < 1e-9
    else:
        assert min(generator.min(), weights.min()) >= 0
        np.testing.assert_allclose(generator.sum(axis=0), 1)
        np.testing.assert_allclose(weights.sum(axis=-2), 1)


@pytest.mark.parametrize("model", SETTINGS)
def test_convergence_is_reported_truthfully(rng, model):
    (data,), *_ = sources(rng, jitter=0.02, noise=0.3)
    cut = fuse(data, components=3, max_iterations=3, **SETTINGS[model])
    assert (cut.attrs["converged"], cut.sizes["iteration"]) == (0, 3)
    assert "had not converged" in cut.attrs["notes"]
    done = fuse(data, components=3, **SETTINGS[model])
    again = fuse(data, components=3, start=done["generator"], max_iterations=200, tolerance=1e-13, **SETTINGS[model])
    assert done.attrs["converged"]
    assert again["objective"].values[-1] == pytest.approx(done["objective"].values[-1], rel=1e-6)


def test_order_and_sign_do_not_depend_on_the_start(rng):
    (data,), *_ = sources(rng)
    first = fuse(data, components=3, tolerance=1e-13, **SETTINGS["spca"])
    second = fuse(data, components=3, tolerance=1e-13, start=-matrices(first)[0][:, ::-1], **SETTINGS["spca"])
    np.testing.assert_allclose(second["generator"], first["generator"], atol=1e-5)


def test_empty_components_and_exact_fits_are_harmless(rng):
    (data,), *_ = sources(rng, noise=0)
    dead = fuse(data, components=2, l1=100, l2=0)
    assert not dead["mixing"].values.any()
    assert "Components 1, 2 are zero" in dead.attrs["notes"]
    exact = fuse(data, components=5, l1=0, l2=0)
    assert exact.attrs["converged"]
    assert exact.attrs["explained"] == pytest.approx(1)


@pytest.mark.parametrize("model", SETTINGS)
def test_torch_agrees_with_numpy(rng, model):
    pytest.importorskip("torch")
    data = {"eeg": sources(rng, noise=0.1)[0][0], "mag": sources(rng, n_sensors=130, noise=0.1)[0][0]}
    ours, theirs = (fuse(data, components=3, backend=name, **SETTINGS[model]) for name in ("numpy", "torch"))
    assert theirs["objective"].values[-1] == pytest.approx(ours["objective"].values[-1], rel=1e-6)
    np.testing.assert_allclose(theirs["mixing"], ours["mixing"], atol=2e-3)


class Frozen(ArrayBackend):
    """NumPy arrays that refuse assignment when they come from the host, as some backends' always do."""

    xp = np

    def asarray(self, values):
        frozen = np.array(values)
        frozen.flags.writeable = False
        return frozen

    def to_numpy(self, array):
        return self.asarray(array)


@pytest.mark.parametrize("kind", [SparsePCA, Archetypes, DirectionalArchetypes])
def test_solvers_never_write_to_a_backends_arrays(rng, kind):
    groups = [Group(block, block[:, 5:]) for block in unit(archetypes(rng, n_samples=20)[0])]
    mixings = []
    for model in (kind(groups, NumpyArrays()), kind(groups, Frozen())):
        mixings.append(model.mixing(model.fit(model.start(2), Penalty(0.01, 0.1), Stopping(1e-8, 20)).generator))
    np.testing.assert_allclose(*mixings, atol=1e-8)
