import numpy as np
import pytest
import torch

from depth_completion_ros.crew import Crew
from depth_completion_ros.networks import features, hints, outliers, rescale
from depth_completion_ros.networks.inputs import network_inputs
from depth_completion_ros.networks.neighbours import find_neighbours
from depth_completion_ros.networks.realtime import GraphLayer
from depth_completion_ros.sampling import sensors
from models import box_before_wall, camera, sampled


def linked(sparse):
    v, u = np.nonzero(sparse)
    return find_neighbours(u, v, sparse[v, u], sparse.shape)


@pytest.mark.parametrize("count", [1, 7, 150, 3000])
def test_links_match_a_brute_force_search(count):
    found = linked(sampled(np.ones((64, 96), np.float32), count, count))
    y, x = np.indices((16, 24)) * 4 + 1.5
    dx, dy = found.u[:-1, None, None] - x, found.v[:-1, None, None] - y
    for quadrant, index in enumerate(found.index):
        inside = ((dx > 0) == quadrant % 2) & ((dy > 0) == quadrant // 2)
        distances = np.where(inside, np.hypot(dx, dy), np.inf)
        best, some = distances.min(0), inside.any(0)
        np.testing.assert_array_equal(index < count, some)
        got = np.take_along_axis(distances, np.minimum(index, count - 1)[None], 0)[0]
        # A sweep can miss the very nearest, but only rarely and narrowly.
        assert (got[some] == best[some]).mean() > 0.95
        assert (got[some] <= 1.5 * best[some]).all()


def test_the_base_is_the_plane_through_the_samples():
    def plane(v, u):
        return 1 / (0.2 + 0.002 * v + 0.0005 * u)

    found = linked(sampled(plane(*np.indices((64, 96))).astype(np.float32), 150))
    nodes = features.prepare(np.zeros((64, 96, 3), np.uint8), found, camera(64, 96)).nodes
    surrounded = (found.index < 150).all(0)
    truth = plane(*(np.indices((16, 24)) * 4 + 1.5))
    base = np.exp(nodes[features.BASE]) * found.scale_m
    assert np.quantile(np.abs(base / truth - 1)[surrounded], 0.95) < 2e-3


def test_each_sample_can_be_read_back_from_its_pixel():
    rng = np.random.default_rng(0)
    sparse = sampled(rng.uniform(2, 3, (32, 32)).astype(np.float32), 500)
    found = linked(sparse)
    inputs = features.prepare(rng.integers(0, 256, (32, 32, 3), np.uint8), found, camera(32, 32))
    v, u = np.nonzero(sparse)
    root = inputs.features[features.FILL + v % 4 * 4 + u % 4, v // 4, u // 4] / 127
    log_depth = inputs.nodes[features.BASE, v // 4, u // 4] + features.LOG_RANGE * root * abs(root)
    np.testing.assert_allclose(np.exp(log_depth) * found.scale_m, sparse[v, u], rtol=0.01)


def test_depth_floods_its_own_colour_and_stops_at_an_edge():
    rgb, sparse = np.zeros((32, 96, 3), np.uint8), np.zeros((32, 96), np.float32)
    rgb[:, 24:] = 200
    sparse[16, 20], sparse[16, 70] = 2, 4
    found = linked(sparse)
    inputs = features.prepare(rgb, found, camera(32, 96))
    flood = hints.find_hints(inputs, found)[hints.FLOOD + 2, 4] / hints.ONE
    # Just past the edge, the far sample is eight times as distant as the near one.
    assert flood[7] > 1 and flood[4] <= 0


def test_the_cells_are_the_planes_interleaved_however_many_threads_work():
    rng = np.random.default_rng(0)
    rgb, K = rng.integers(0, 256, (160, 64, 3), np.uint8), camera(160, 64)
    found = linked(sampled(rng.uniform(2, 9, (160, 64)).astype(np.float32), 900))
    inputs = features.prepare(rgb, found, K)
    planes = np.concatenate([inputs.features, hints.find_hints(inputs, found)])
    cells, nodes = network_inputs({"hints": True}, rgb, found, K, Crew(2))
    np.testing.assert_array_equal(cells, planes.transpose(1, 2, 0))
    np.testing.assert_array_equal(nodes, inputs.nodes)


def doubted(sparse):
    v, u = np.nonzero(sparse)
    marked = np.zeros(sparse.shape, bool)
    marked[v, u] = outliers.find_outliers(u, v, sparse[v, u])
    return marked


@pytest.mark.parametrize("seed", range(5))
def test_outliers_are_found_only_where_they_are_common_and_scattered(seed):
    (_, truth, K), rng = box_before_wall(240, 320), np.random.default_rng(seed)
    clean = sampled(truth, 500, seed)
    noisy = sensors.with_outliers(clean, 0.06, rng)
    marked, wrong = doubted(noisy), noisy != clean
    assert marked[wrong].mean() > 0.7 and marked[~wrong].sum() < 8
    assert not doubted(sensors.with_outliers(clean, 0.004, rng)).any()  # may be thin things
    twigs = sensors.with_outliers(sensors.beams(truth, K, 8, rng), 0.06, rng)
    assert not doubted(twigs).any()


def test_the_samples_neighbours_match_a_brute_force_search():
    v, u = np.nonzero(sampled(np.ones((90, 70)), 300))
    apart = np.hypot(u - u[:, None], v - v[:, None])
    found = np.take_along_axis(apart, outliers._nearest(u, v), 1)
    np.testing.assert_array_equal(found, np.sort(apart)[:, 1 : outliers.NEIGHBOURS + 1])


def test_a_graph_node_hears_its_own_surface_and_not_the_one_behind():
    torch.manual_seed(0)
    layer = GraphLayer(16, 4, 2).eval()
    torch.nn.init.zeros_(layer.place.weight)
    state, anchor = torch.randn(1, 16, 5, 5), torch.zeros(1, 3, 5, 5)
    anchor[:, 2, :, 4] = 1.5
    state.requires_grad_()
    layer(state, anchor)[0, :, 2, 2].sum().backward()
    influence = state.grad.abs().sum(1)[0]
    assert influence[2, 0] > 1000 * influence[2, 4] > 0


@pytest.mark.parametrize("factor", [2, 3])
def test_shrinking_keeps_geometry_and_enlarging_follows_the_image(factor):
    K, (v, u) = camera(50, 71), np.indices((50, 71))
    near = u + v < 52
    rgb = np.repeat(np.where(near, 20, 220).astype(np.uint8)[..., None], 3, 2)
    samples = np.array([12, 13]), np.array([6, 6]), np.array([5.0, 2.0])
    small_rgb, sparse, small_K = rescale.shrink(rgb, samples, K, factor)
    assert sparse.sum() == sparse[6 // factor, 12 // factor] == 2
    corner = small_K @ np.linalg.inv(K) @ [-0.5, -0.5, 1]
    np.testing.assert_allclose(corner, [-0.5, -0.5, 1], atol=1e-9)
    small = np.where(small_rgb[..., 0] < 120, 2, 5).astype(np.float32)
    depth, uncertainty, valid = rescale.enlarge(
        (small, small / 10, small < 3), small_rgb, rgb, factor
    )
    np.testing.assert_allclose(depth, np.where(near, 2, 5), rtol=1e-6)
    np.testing.assert_allclose(uncertainty, depth / 10, rtol=1e-6)
    np.testing.assert_array_equal(valid, near)
