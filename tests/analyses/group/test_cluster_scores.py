"""The kernels, the arrangements and the neighbours, each against something independent."""

import itertools

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import coo_array, csr_array, kronsum
from scipy.sparse.csgraph import connected_components

from mindflay.analyses.group.arrangements import BetweenUnits, WithinUnits
from mindflay.analyses.group.discoveries import benjamini_hochberg, true_discoveries
from mindflay.analyses.group.lattice import Lattice
from mindflay.analyses.group.scale import Scale
from mindflay.analyses.group.scoring import Enhancement, Mass
from mindflay.data.channels import Channels
from mindflay.data.neighbours import channel_neighbours
from mindflay.errors import DataError, UsageError
from mindflay.io.formats.mne_objects import channels_from_info
from mindflay.io.inputs.adjacency import neighbours_of
from mindflay.io.inputs.montages import standard_channels

T = Scale("t", 20)


@pytest.mark.parametrize(
    ("start", "step", "expected"),
    [
        (0, None, [0, 0.997661, 3.970995, 0.997661, 0]),
        (0, 0.5, [0, 1.082532, 4.207532, 1.082532, 0]),
        (1, 0.5, [0, 0.866025, 3.991025, 0.866025, 0]),  # The first slice is one step wide, not `start` wide.
    ],
)
def test_known_tfce_values(start, step, expected):
    tfce = Enhancement(Lattice([5], ["ordered"]), T, False, start=start, step=step)
    np.testing.assert_allclose(tfce.observe(T.strength(np.array([0, 1.2, 2.2, 1.2, 0]))), expected, atol=1e-6)


def dense_graph(shape, axes):
    graph = np.zeros((1, 1))
    for size, axis in zip(shape, axes, strict=True):
        own = np.eye(size, k=1) * (axis == "ordered") if isinstance(axis, str) else axis
        graph = np.kron(graph, np.eye(size)) + np.kron(np.eye(len(graph)), own)
    return graph > 0


def cluster_sums(graph, inside, weights):
    labels = connected_components(graph & inside & inside[:, None], directed=False)[1]
    return np.bincount(labels, weights * inside)[labels] * inside


def brute_tfce(graph, values, e_power, h_power):
    scores, below = np.zeros(len(values)), 0.0
    for height in np.unique(values[values > 0]):
        inside = values >= height
        slab = (height ** (h_power + 1) - below ** (h_power + 1)) / (h_power + 1)
        scores += inside * cluster_sums(graph, inside, 1.0) ** e_power * slab
        below = height
    return scores


@st.composite
def maps_on_graphs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    shape = draw(st.sampled_from([(40,), (7, 9), (3, 64), (2, 130), (63, 3), (3, 5, 6), (9, 1), (4, 2, 3, 3)]))
    kinds = [draw(st.sampled_from(["ordered", "ordered", "graph", "unrelated"])) for _ in shape]
    axes = [
        rng.random((n, n)) < rng.random() ** 2 if kind == "graph" else kind
        for n, kind in zip(shape, kinds, strict=True)
    ]
    values = 2 * rng.standard_normal(np.prod(shape)) + draw(st.sampled_from([0, 2]))
    values = values.round(draw(st.sampled_from([0, 1])))  # Many ties, and zeros.
    return Lattice(shape, axes), dense_graph(shape, axes), values, draw(st.booleans())


@given(maps_on_graphs(), st.sampled_from([(0.5, 2.0), (1.0, 0.0), (0.0, 1.0), (2 / 3, 2.5)]))
def test_exact_tfce_equals_brute_force(case, powers):
    lattice, graph, values, two_sided = case
    expected = brute_tfce(graph, values, *powers) + two_sided * brute_tfce(graph, -values, *powers)
    tfce = Enhancement(lattice, T, two_sided, *powers)
    np.testing.assert_allclose(tfce.observe(T.strength(values)), expected, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(tfce.maxima(lattice.pack(T.strength(values)[None])), expected.max(), rtol=1e-5)


@given(maps_on_graphs(), st.sampled_from([0.0, 0.73]), st.sampled_from([None, 0.3137]))
def test_permutation_kernel_finds_the_largest_score_from_any_start(case, start, step):
    lattice, _, values, two_sided = case
    tfce, maps = Enhancement(lattice, T, two_sided, start=start, step=step), T.strength(np.array([values, -values]))
    np.testing.assert_allclose(tfce.maxima(lattice.pack(maps)), [tfce.observe(m).max() for m in maps], rtol=1e-5)


@given(maps_on_graphs(), st.sampled_from([0.0, 1.0, 2.0, 1.5]))
def test_masses_equal_brute_force(case, power):
    lattice, graph, values, two_sided = case
    weights = np.abs(values) ** power
    expected = cluster_sums(graph, values > 0.95, weights) + two_sided * cluster_sums(graph, values < -0.95, weights)
    mass = Mass(lattice, T, two_sided, 0.95, power)
    np.testing.assert_allclose(mass.observe(T.strength(values))[1], expected)
    np.testing.assert_allclose(mass.maxima(lattice.pack(T.strength(values)[None])), expected.max(), rtol=1e-5)
    np.testing.assert_array_equal(lattice.unpack(lattice.pack(values[None])[0]), values.astype(np.float32))


@pytest.mark.parametrize("sizes", [(2, 3), (2, 2, 2), (1, 1, 1, 1), (3, 1, 2)])
def test_every_grouping_is_listed_once_with_the_observed_first(sizes):
    ways = BetweenUnits(sizes)
    expected = sorted(set(itertools.permutations(np.repeat(range(len(sizes)), sizes))))
    assert list(map(tuple, ways.listed(np.arange(ways.count)))) == expected


@pytest.mark.parametrize(("n", "k", "symmetric", "count"), [(4, 2, False, 16), (4, 2, True, 8), (3, 3, True, 36)])
def test_every_order_within_subjects_is_listed_once(n, k, symmetric, count):
    ways = WithinUnits(n, k, symmetric)
    listed = ways.listed(np.arange(ways.count))
    assert len(np.unique(listed, axis=0)) == len(listed) == count
    assert (listed[0] == np.arange(k)).all()


@given(st.integers(0, 10_000))
def test_true_discoveries_equal_closed_testing(seed):
    rng = np.random.default_rng(seed)
    p, sets = rng.random(7) ** rng.uniform(1, 8), np.append(rng.integers(0, 3, 6), 2)
    subsets = [set(s) for size in range(1, 8) for s in itertools.combinations(range(7), size)]
    standing = [s for s in subsets if (np.sort(p[list(s)]) > 0.05 * np.arange(1, len(s) + 1) / len(s)).all()]
    members = [set(np.flatnonzero(sets == label)) for label in (1, 2)]
    expected = [len(own) - max((len(own & s) for s in standing), default=0) for own in members]
    assert list(true_discoveries(p, sets, 0.05)) == expected
    np.testing.assert_allclose(benjamini_hochberg(p), stats.false_discovery_control(p))


def off_diagonal(matrix):
    return (matrix.toarray() > 0) & ~np.eye(matrix.shape[0], dtype=bool)


@pytest.mark.parametrize("montage", ["biosemi32", "biosemi128", "easycap-M1"])
def test_neighbours_equal_mnes_triangulation(montage):
    made = mne.channels.make_standard_montage(montage)
    info = mne.create_info(made.ch_names, 100.0, "eeg").set_montage(made)
    expected = off_diagonal(mne.channels.find_ch_adjacency(info, "eeg")[0])
    np.testing.assert_array_equal(channel_neighbours(channels_from_info(info)), expected)


def test_sensor_types_stay_apart_and_gradiometer_pairs_are_neighbours(data):
    channels = channels_from_info(mne.io.read_info(next((data / "meg-eeg").glob("*.gz")), verbose="error"))
    types = np.array(channels.types)
    linked = channel_neighbours(channels)
    assert not linked[types[:, None] != types].any()
    first, second = channels.indices(["MEG 0113", "MEG 0112"])
    assert linked[first, second]
    meg = channels.take(np.flatnonzero(np.isin(types, ["mag", "grad"])))
    assert neighbours_of(meg, "neuromag306planar,neuromag306mag", None).any(axis=1).all()


def test_contacts_on_a_line_form_a_chain():
    shaft = Channels.named(4, "seeg", positions=np.arange(4)[:, None] * [0.005, 0, 0])
    np.testing.assert_array_equal(channel_neighbours(shaft), np.eye(4, k=1) + np.eye(4, k=-1))


def test_templates_and_montages_are_matched_by_name():
    matrix, names = mne.channels.read_ch_adjacency("biosemi32")
    order = np.random.default_rng(0).permutation(32)
    shuffled = Channels.named([names[i].upper() for i in order])
    expected = off_diagonal(matrix + matrix.T)[np.ix_(order, order)]
    np.testing.assert_array_equal(neighbours_of(shuffled, "biosemi32", None), expected)
    cap = standard_channels("biosemi32")
    np.testing.assert_array_equal(neighbours_of(Channels.named(cap.names), None, "biosemi32"), channel_neighbours(cap))
    assert neighbours_of(shuffled, None, None).sum(axis=1).min() >= 3


def test_unknown_neighbours_are_refused_with_the_remedy():
    with pytest.raises(DataError, match=r"ch1, ch2.*--montage.*--adjacency"):
        neighbours_of(Channels.named(5), None, None)
    with pytest.raises(DataError, match="ch1, ch2 are not in the template"):
        neighbours_of(Channels.named(2), "biosemi32", None)
    with pytest.raises(UsageError, match="Did you mean 'biosemi32'"):
        neighbours_of(Channels.named(2), "biosemi33", None)


def test_a_sparse_mesh_with_many_distinct_strides_gives_the_largest_scores():
    n_vertices, rng = 20_000, np.random.default_rng(0)
    ends = rng.integers(n_vertices, size=(2, 2 * n_vertices), dtype=np.int32)
    mesh = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(n_vertices, n_vertices))
    lattice = Lattice((n_vertices, 2), [mesh, "ordered"])
    values = 2 * rng.standard_normal(lattice.size)
    strength, packed = T.strength(values), lattice.pack(T.strength(values)[None])
    graph = csr_array(kronsum(coo_array([[0, 1], [0, 0]]), mesh))
    inside = values > 0.95
    labels = connected_components(graph[inside][:, inside], directed=False)[1]
    largest = np.bincount(labels, values[inside]).max()
    np.testing.assert_allclose(Mass(lattice, T, False, 0.95, 1.0).maxima(packed), largest, rtol=1e-5)
    tfce = Enhancement(lattice, T, True)
    np.testing.assert_allclose(tfce.maxima(packed), tfce.observe(strength).max(), rtol=1e-5)


@pytest.mark.parametrize("shape", [(2500, 50), (900, 200)])
def test_the_masses_of_a_large_map_are_the_same_in_parts(shape):
    lattice = Lattice(shape, ["ordered", "ordered"])
    noise = np.random.default_rng(0).normal(size=(3, *shape))
    maps = 0.15 * (noise + np.roll(noise, 1, 1) + np.roll(noise, 1, 2) + np.roll(noise, 2, 2)).clip(-6, 6)
    maps = maps.reshape(3, -1).astype(np.float32)
    mass = Mass(lattice, T, True, 1.0, 1.0)
    np.testing.assert_allclose(mass.maxima(lattice.pack(maps)), [mass.observe(m)[1].max() for m in maps], rtol=1e-4)
