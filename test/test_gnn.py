"""The networks of Xiong et al., against plain loops over the paper's equations."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from depth_completion_ros import Completer
from depth_completion_ros.errors import InputError, ModelError
from depth_completion_ros.networks import gnn_graph, uncertainty
from depth_completion_ros.networks.checkpoint import read_checkpoint, write_checkpoint
from depth_completion_ros.networks.gnn import Baseline, Gnn, encode
from depth_completion_ros.settings import Settings
from models import box_before_wall, camera, rmse, sampled


@pytest.fixture(scope="module", params=["gnn", "gnn-baseline"])
def completer(request):
    return Completer(request.param)


@pytest.fixture(params=["all pairs", "tree"])
def either_search(request, monkeypatch):
    monkeypatch.setattr(gnn_graph, "ALL_PAIRS_NODES", 10**6 if request.param == "all pairs" else 0)


@pytest.mark.parametrize("nodes", [16, 65, 400])
def test_the_graph_is_that_of_a_brute_force_search(either_search, nodes):
    # Far from the origin, where a search through matrix products would round.
    points = np.random.default_rng(nodes).normal([0, 0, 300], 0.5, (2, nodes, 3)).astype("f4")
    links = gnn_graph.nearest_nodes(torch.from_numpy(points), 64).numpy()
    for cloud, found in zip(points, links, strict=True):
        np.testing.assert_array_equal(
            np.sort(found), np.sort(cdist(cloud, cloud).argsort()[:, 1:65])
        )


def test_nodes_are_back_projected_medians_of_the_merged_depth(monkeypatch):
    rgb, truth, K = box_before_wall(64, 96)
    K[:2, 2] += 9, -5
    arrays, _ = encode(rgb, sampled(3 * truth[::-1], 3000), K)
    seen, search = [], gnn_graph.nearest_nodes
    monkeypatch.setattr(
        "depth_completion_ros.networks.gnn.nearest_nodes", lambda *a: seen.append(a) or search(*a)
    )
    with torch.no_grad():
        first, _ = Gnn((8, 8))(*(torch.from_numpy(array)[None] for array in arrays))
    merged = np.where(arrays[2][0] > 0, arrays[2][0], first[0, 0])
    expected = [
        np.linalg.solve(K, [u + 3.5, v + 3.5, 1]) * np.sort(merged[v : v + 8, u : u + 8], None)[31]
        for v in range(0, 64, 8)
        for u in range(0, 96, 8)
    ]
    ((points, count),) = seen
    assert count == 64
    np.testing.assert_allclose(points[0], expected, atol=1e-5)


def test_propagation_is_equation_13(either_search):
    torch.manual_seed(0)
    layer = gnn_graph.Propagation(6, rounds=3)
    torch.nn.init.normal_(layer.update[-1].weight)
    start = torch.randn(2, 20, 6, requires_grad=True)
    links = gnn_graph.nearest_nodes(torch.randn(2, 20, 3), 5)
    expected = []
    for h, neighbours in zip(start, links, strict=True):
        for _ in range(3):
            m = [sum(layer.send(h[u]) for u in neighbours[v]) / 5 for v in range(20)]
            h = [h[v] + layer.update(torch.cat([h[v], m[v]])) for v in range(20)]
        expected.append(torch.stack(h))
    results = layer(start, links), torch.stack(expected)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(r.square().sum(), start)[0] for r in results))


def test_a_new_graph_leaves_the_baseline_as_it_was():
    rgb, truth, K = box_before_wall(50, 70)
    baseline, whole = Baseline((8, 8, 8)), Gnn((8, 8, 8))
    whole.load_state_dict(baseline.state_dict(), strict=False)
    results = (n.estimate(rgb, sampled(truth, 50), K, None) for n in (baseline, whole))
    torch.testing.assert_close(*results)


def test_full_hd_runs_unshrunk_in_linear_memory():
    rgb, truth, K = box_before_wall(1080, 1920)
    sparse, network = sampled(truth, 15_000), Gnn((4, 4), rounds=1)
    with torch.inference_mode(), torch.profiler.profile(profile_memory=True) as profile:
        depth = network.estimate(rgb, sparse, K, None)
    # All pairs of its 32,640 nodes would take 4 GB.
    assert max(event.self_cpu_memory_usage for event in profile.events()) < 200e6
    assert np.median(np.abs(depth.numpy() - truth)) < 0.05


def test_the_shipped_weights_beat_interpolation_and_know_their_errors(completer):
    rgb, truth, K = box_before_wall()
    sparse = sampled(truth, 200)
    result, linear = (c.complete(rgb, sparse, K) for c in (completer, Completer("linear")))
    assert rmse(result.depth, truth) < 0.6 * rmse(linear.depth, truth)
    assert result.valid.mean() > 0.6
    assert (
        np.abs(result.depth - truth)[result.valid].mean()
        < 0.7 * np.abs(result.depth - truth).mean()
    )
    assert not completer.complete(rgb, sparse, K, Settings(min_samples=201)).valid.any()
    scaled = completer.complete(rgb, 10 * sparse, K)
    np.testing.assert_allclose(scaled.depth, 10 * result.depth, rtol=5e-3)
    assert scaled.uncertainty.mean() == pytest.approx(10 * result.uncertainty.mean(), rel=0.01)


@pytest.mark.parametrize(
    ("shape", "count"), [((1, 1), 1), ((3, 200), 9), ((61, 83), 1), ((700, 901), 999)]
)
def test_any_size_keeps_the_contract(completer, shape, count):
    sparse = sampled(np.full(shape, 3, np.float32), count)
    result = completer.complete(np.full((*shape, 3), 120, np.uint8), sparse, camera(*shape))
    maps = result.depth, result.uncertainty, result.valid
    assert [(a.shape, a.dtype) for a in maps] == [(shape, "f4"), (shape, "f4"), (shape, bool)]
    assert np.median(np.abs(result.depth - 3)) < 0.1
    assert (result.depth > 0).all() and (result.uncertainty > 0).all()
    assert np.isfinite(result.depth + result.uncertainty).all()


def test_what_it_cannot_do_is_named(completer):
    rgb, truth, K = box_before_wall()
    with pytest.raises(InputError, match="no samples"):
        completer.complete(rgb, 0 * truth, K)
    with pytest.raises(InputError, match="takes no monocular"):
        completer.complete(rgb, truth, K, prior=truth)
    with pytest.raises(ModelError, match="PyTorch alone"):
        Completer("gnn", "openvino")


def test_a_checkpoint_names_its_network(tmp_path):
    write_checkpoint(Gnn((8, 8), neighbours=5), tmp_path / "a.safetensors")
    network = read_checkpoint(tmp_path / "a.safetensors").network()
    assert type(network) is Gnn and network.architecture["neighbours"] == 5


def test_the_fit_recovers_a_known_law_of_errors():
    rng, law = np.random.default_rng(0), np.array([-4, 0.5, 0, 0.3, -0.2, 0.1, 0.4, 0])
    cues = np.vstack([np.ones(20_000), rng.normal(size=(7, 20_000))])
    errors = rng.exponential(np.exp(law @ cues))
    fitted = uncertainty.fit(cues, errors)
    np.testing.assert_allclose(fitted, law, atol=0.04)
    assert uncertainty.relative_error(cues, fitted).mean() == pytest.approx(errors.mean(), rel=0.01)


def test_each_pixel_is_compared_with_its_own_nearest_sample():
    sparse = np.zeros((20, 30), np.float32)
    sparse[2, 25], sparse[3, 4], sparse[17, 15] = 2, 3, 5
    apart = np.exp(
        uncertainty.cues(np.zeros((20, 30, 3), np.uint8), sparse, np.ones((20, 30), "f4"))[4]
    )
    np.testing.assert_allclose(apart[[0, 0, 19], [29, 0, 15]], np.log([2, 3, 5]) + 0.005, rtol=1e-5)
