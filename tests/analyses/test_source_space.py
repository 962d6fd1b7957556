"""Decoding and testing in source space."""

import mne
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from source_data import N_VERTICES, estimate, patch, saved_annotation, saved_space, surface_space, trials

import mindflay
from mindflay.errors import DataError, UsageError

SPACE = surface_space()
PATCH = patch(SPACE)
ADJACENCY = mne.spatial_src_adjacency(SPACE, verbose="error")
NAMES = np.array([f"{part}.{number}" for part in ("lh", "rh") for number in range(N_VERTICES)])
QUICK = {"repeats": 2, "jobs": 1}


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    return str(saved_space(tmp_path_factory.mktemp("space") / "ico-src.fif"))


def subjects(values):
    return {f"sub-{number}": estimate(own) for number, own in enumerate(values)}


def test_clusters_equal_mnes_and_find_the_patch(space):
    values = np.random.default_rng(0).normal(size=(9, 2 * N_VERTICES, 8)).astype(np.float32)
    values[:, PATCH, 3:6] += 1.5
    result = mindflay.cluster_test(subjects(values), adjacency=space, method="mass", jobs=1)
    t, clusters, p_values, _ = mne.stats.spatio_temporal_cluster_1samp_test(
        values.mT.astype(float), adjacency=ADJACENCY, n_permutations="all", verbose="error"
    )
    expected = np.ones_like(t)
    for cluster, p in zip(clusters, p_values, strict=True):
        expected[cluster] = p
    np.testing.assert_allclose(result["statistic"], t.T, atol=1e-4)
    np.testing.assert_allclose(result["p_value"], expected.T, atol=1.01 / 256)
    significant = result["p_value"].values <= 0.05
    assert significant[PATCH, 3:6].mean() > 0.9
    assert significant.sum() < 1.5 * 3 * len(PATCH)


def test_smooth_noise_keeps_the_error_rate(space):
    rng = np.random.default_rng(1)
    findings = []
    for _ in range(30):
        values = ADJACENCY.toarray() @ rng.normal(size=(8, 2 * N_VERTICES, 3))
        findings.append(mindflay.cluster_test(subjects(values), adjacency=space, jobs=1)["p_value"].min() <= 0.05)
    assert sum(findings) <= 4  # The binomial's 98th percentile.


@pytest.mark.parametrize("options", [{}, {"model": "logistic"}, {"permutations": 3}, {"window": "0.02"}])
def test_a_searchlight_equals_decoding_its_vertices(space, options):
    estimates, labels = trials(PATCH)
    result = mindflay.decode(estimates, labels, searchlight=True, adjacency=space, **options, **QUICK)
    for centre in (0, 20, 60):
        alone = mindflay.decode(estimates, labels, channels=list(NAMES[patch(SPACE, centre)]), **options, **QUICK)
        for name in {"score", "null"} & set(alone):
            np.testing.assert_allclose(result[name].sel(channel=NAMES[centre]), alone[name], atol=0.011)
    late = result["score"].values[0, :, -2:].mean(axis=1)
    assert late[0] > 0.9
    assert late[N_VERTICES:].mean() == pytest.approx(0.5, abs=0.06)


def test_a_radius_takes_the_connected_vertices_within_it(space):
    estimates, labels = trials(PATCH)
    positions = np.concatenate([half["rr"] for half in SPACE])
    centre = int(positions[:N_VERTICES, 0].argmax())  # It faces the other hemisphere.
    ball = np.flatnonzero(np.linalg.norm(positions - positions[centre], axis=1) <= 0.06)
    pieces = connected_components(ADJACENCY.tocsr()[ball][:, ball])[1]
    members = ball[pieces == pieces[ball == centre]]
    assert 7 < len(members) < len(ball)
    result = mindflay.decode(estimates, labels, searchlight=True, adjacency=space, radius=60, **QUICK)
    alone = mindflay.decode(estimates, labels, channels=list(NAMES[members]), **QUICK)
    np.testing.assert_allclose(result["score"].sel(channel=NAMES[centre]), alone["score"], atol=0.011)


def test_regions_from_labels_files_and_annotations_agree(tmp_path):
    estimates, labels = trials(PATCH)
    others = np.setdiff1d(np.arange(30), PATCH)
    regions = [mne.Label(rows, hemi="lh", name=f"{name}-lh") for name, rows in (("V1", PATCH), ("V2", others))]
    for region in regions:
        region.save(tmp_path / region.name)
    codes = np.zeros(200, int)
    codes[PATCH] = 1
    codes[others] = 2
    atlas = saved_annotation(tmp_path / "lh.atlas.annot", codes, ["unknown", "V1", "V2"])

    result = mindflay.decode((each for each in estimates), labels, regions=regions, **QUICK)
    assert result["score"].dims == ("subject", "region", "time")
    for files in (atlas, str(tmp_path / "*.label")):
        assert mindflay.decode(estimates, labels, regions=files, **QUICK)["score"].equals(result["score"])
    alone = mindflay.decode(estimates, labels, channels=list(NAMES[PATCH]), **QUICK)
    np.testing.assert_allclose(result["score"].sel(region="V1-lh"), alone["score"], atol=1e-6)
    late = result["score"].values[0, :, 3:].mean(axis=1)
    assert late[0] > 0.9
    assert late[1] < 0.7
    assert set(mindflay.left_out(result)["name"]) == set(NAMES) - set(NAMES[PATCH]) - set(NAMES[others])


def test_the_cache_notices_a_changed_label(tmp_path):
    estimates, labels = trials(PATCH)
    scores = []
    for rows in (PATCH, np.setdiff1d(np.arange(30), PATCH)):
        mne.Label(rows, hemi="lh").save(tmp_path / "V1-lh.label")
        result = mindflay.decode(estimates, labels, regions=tmp_path, cache=tmp_path / "cache", **QUICK)
        scores.append(result["score"].values[0, 0, 3:].mean())
    assert scores[0] > 0.9 > scores[1]


def test_areas_that_do_not_fit_are_refused(tmp_path, space):
    estimates, labels = trials(PATCH)
    small = saved_annotation(tmp_path / "lh.small.annot", np.ones(10, int), ["unknown", "V1"])
    for options, error, cause in [
        ({"regions": small}, DataError, "describes 10 vertices"),
        ({"regions": mne.Label([900], hemi="lh")}, DataError, "No region"),
        ({"regions": tmp_path / "absent.label"}, UsageError, "names no .label"),
        ({"searchlight": True}, UsageError, "Give its source space"),
        ({"adjacency": space}, UsageError, "Add --searchlight"),
        ({"searchlight": True, "adjacency": space, "radius": 0.01}, UsageError, "in millimetres"),
    ]:
        with pytest.raises(error, match=cause):
            mindflay.decode(estimates, labels, **options, **QUICK)


def test_searchlights_pass_through_a_test_a_figure_and_a_report(shell, tmp_path, space):
    study = {f"sub-{seed}": trials(PATCH, seed=seed) for seed in range(7)}
    mindflay.write(study, tmp_path / "trials.mfs")
    shell(
        "mindflay decode trials.mfs --searchlight --adjacency $SPACE --repeats 1 | "
        "mindflay cluster-test --adjacency $SPACE -o test.nc",
        SPACE=space,
    )
    result = mindflay.read(tmp_path / "test.nc")
    significant = result["p_value"].values <= 0.05
    assert significant[PATCH, 3:].all()
    assert not significant[N_VERTICES:].any()

    assert len(mindflay.write(result, tmp_path / "test.stc")) == 6
    np.testing.assert_allclose(mne.read_source_estimate(tmp_path / "test").data, result["statistic"], rtol=1e-6)
    np.testing.assert_allclose(mne.read_source_estimate(tmp_path / "test_p").data, result["p_value"], rtol=1e-6)
    np.testing.assert_array_equal(mne.read_source_estimate(tmp_path / "test_significant").data != 0, significant)

    figure = mindflay.plot(result)
    outlines = [each for each in figure.axes[0].collections if each.get_gid() == "significant"]
    assert sum(len(each.get_offsets()) for each in outlines) == significant.any(axis=1).sum()
    mindflay.report(result, output=tmp_path / "report.html")
    assert "Each line of sight" in (tmp_path / "report.html").read_text()


def test_a_figure_without_positions_says_how_to_get_them(space):
    average = estimate(np.random.default_rng(0).normal(size=(2 * N_VERTICES, 8)))
    assert "--montage FILE-src.fif" in mindflay.plot(average).get_label()
    titles = [ax.get_title() for ax in mindflay.plot(average, montage=space, times=[0, 0.03]).axes]
    assert {"0 ms", "30 ms"} <= set(titles)


def test_every_one_of_many_regions_is_drawn():
    estimates, labels = trials(PATCH)
    regions = {f"area {number}": NAMES[2 * number : 2 * number + 2] for number in range(40)}
    figure = mindflay.plot(mindflay.decode(estimates, labels, regions=regions, **QUICK))
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == list(regions)


def test_magnitudes_are_not_tested_against_zero(space):
    values = np.abs(np.random.default_rng(0).normal(size=(8, 2 * N_VERTICES, 3)))
    with pytest.raises(UsageError, match="have no sign"):
        mindflay.cluster_test(subjects(values), adjacency=space)
