import itertools
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from depth_completion_ros import Completer
from depth_completion_ros.errors import InputError
from depth_completion_ros.networks.mspn import Mspn
from depth_completion_ros.networks.mspn.propagation import Propagation, step_count
from depth_completion_ros.settings import Settings
from depth_completion_ros.training.recipe import load_recipe
from models import box_before_wall, rmse, sampled

VARIANTS = {
    "indoors": (True, True, True),
    "no mask": (False, True, True),
    "kitti": (True, False, False),
    "conventional": (True, False, True),
}


def problem(variant, height=9, width=17, gain=0.4):
    torch.manual_seed(0)
    layer = Propagation(6, 5, *VARIANTS[variant])
    for value in layer.parameters():
        torch.nn.init.normal_(value, std=gain)
    depth, samples = 1 + 2 * torch.rand(2, height, width)
    return layer, torch.randn(height, width, 6), depth, samples, torch.rand(height, width) < 0.1


def plain_loop(layer, guidance, depth, samples, known, steps, masked, blend, rewrite):
    weights = {name: value.double().numpy() for name, value in layer.state_dict().items()}
    G, D, S, known = (
        guidance.double().numpy(),
        depth.double().numpy(),
        samples.numpy(),
        known.numpy(),
    )
    G = (G - G.mean(2, keepdims=True)) / np.sqrt(G.var(2, keepdims=True) + 1e-5)
    G = G * weights["norm.weight"] + weights["norm.bias"]
    M = known.astype(float) if masked else np.ones_like(D)
    D = np.where(known, S, D) if rewrite else D
    pixels = list(np.ndindex(D.shape))
    for _ in range(steps):
        q, k = (
            np.dstack([G, D]) @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]
            for name in ("query", "key")
        )
        new_D, new_M = np.empty_like(D), np.empty_like(M)
        for i in pixels:
            window = [j for j in pixels if max(abs(j[0] - i[0]), abs(j[1] - i[1])) <= 6]
            B = [weights["bias"][j[0] - i[0] + 6, j[1] - i[1] + 6] for j in window]
            logits = np.array([M[j] * (q[i] @ k[j]) for j in window]) + B
            w = np.exp(logits - logits.max()) / np.exp(logits - logits.max()).sum()
            R = w @ [D[j] for j in window]
            new_D[i] = M[i] * R + (1 - M[i]) * D[i] if blend else R
            new_M[i] = w @ [M[j] for j in window]
        D, M = np.where(known, S, new_D) if rewrite else new_D, np.where(known, 1, new_M)
    return D


@pytest.mark.parametrize("variant", VARIANTS)
def test_steps_match_a_plain_loop_over_the_equations(variant):
    layer, guidance, depth, samples, known = problem(variant)
    expected = plain_loop(layer, guidance, depth, samples, known, 3, *VARIANTS[variant])
    assert np.abs(expected - depth.numpy())[~known].mean() > 0.02
    with torch.no_grad():
        fused = layer(guidance, depth, samples, known, 3)
        plain = layer.double()(guidance.double(), depth.double(), samples.double(), known, 3)
    np.testing.assert_allclose(fused, expected, atol=1e-4)
    np.testing.assert_allclose(plain, expected, atol=1e-9)


def test_logits_hundreds_apart_are_still_exact():
    layer, *arguments = problem("no mask", gain=2.5)
    expected = plain_loop(layer, *arguments, 1, *VARIANTS["no mask"])
    np.testing.assert_allclose(layer(*arguments, 1).detach(), expected, atol=2e-3)


def gradients(variant, shape, **where):
    layer, *images, known = problem(variant, *shape)
    guidance, depth, samples = (each.to(**where).requires_grad_() for each in images)
    result = layer.to(**where)(guidance, depth, samples, known.to(depth.device), 4)
    found = torch.autograd.grad(result.sin().sum(), [guidance, depth, *layer.parameters()])
    return [each.detach().cpu().double() for each in (result, *found)]


@pytest.mark.parametrize("variant, shape", [("indoors", (21, 30)), ("kitti", (40, 3))])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_gradients_match_autograd_in_double_precision(variant, shape, device):
    expected = gradients(variant, shape, dtype=torch.float64)
    for found, wanted in zip(gradients(variant, shape, device=device), expected, strict=True):
        assert (found - wanted).abs().max() < 1e-4 * wanted.abs().max()


def test_the_step_rule():
    counts = 1, 5, 50, 200, 500, 69_312
    assert [step_count(304 * 228, count) for count in counts] == [88, 39, 13, 6, 6, 6]


@pytest.mark.parametrize("name", ["mspn-published", "mspn-published-kitti"])
def test_the_published_recipes_have_the_published_size(name):
    with torch.device("meta"):
        network = Mspn(**load_recipe(name, Path(), {}).architecture)
    guidance = network.guidance
    stems = guidance.image, guidance.samples, guidance.estimate
    assert [stem.out_channels for stem in stems] == [48, 16, 16]
    assert guidance.out.out_channels == 64
    assert sum(each.numel() for each in guidance.parameters()) == pytest.approx(82.49e6, rel=0.03)


@pytest.mark.parametrize("conventional", [False, True])
def test_the_published_inputs_run_at_any_size(conventional):
    torch.manual_seed(0)
    network = Mspn(raw=True, alignment="none", conventional=conventional, monocular="precomputed")
    network.open_monocular("")
    rgb, depth, K = box_before_wall(21, 35)
    sparse = sampled(depth, 30)
    result = network.estimate(rgb, sparse, K, None if conventional else depth).detach().numpy()
    assert np.array_equal(result[sparse > 0], sparse[sparse > 0])
    assert 0.9 < result.min() < result.max() < 6.01


def rough(depth):
    """A monocular estimate: soft at edges, tilted, and of the wrong scale."""
    tilt = np.linspace(0.6, 0.9, len(depth), dtype=np.float32)[:, None]
    return cv2.GaussianBlur(depth, (0, 0), 2) * tilt


@pytest.mark.parametrize("model", ["mspn", "mspn-no-mask", "mspn-kitti", "mspn-conventional"])
def test_shipped_weights_beat_interpolation(model):
    rgb, depth, K = box_before_wall(90, 120)
    sparse, completer = sampled(depth, 100), Completer(model, "cpu")
    prior = rough(depth) if completer.uses_monocular else None
    result = completer.complete(rgb, sparse, K, prior=prior)
    linear = Completer("linear").complete(rgb, sparse, K)
    assert rmse(result.depth, depth) < 0.8 * rmse(linear.depth, depth)
    assert 0.3 < result.valid.mean() < 1


def test_more_samples_help_and_the_unit_does_not_matter():
    rgb, depth, K = box_before_wall(60, 80)
    completer = Completer("mspn", "cpu")
    results = [
        completer.complete(rgb, sampled(depth, count), K, prior=rough(depth)).depth
        for count in (1, 20, 400)
    ]
    errors = [rmse(result, depth) for result in results]
    assert all(after < before for before, after in itertools.pairwise(errors))
    larger = completer.complete(rgb, 10 * sampled(depth, 400), K, prior=rough(depth)).depth
    np.testing.assert_allclose(larger, 10 * results[-1], rtol=5e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (33, 2)])
def test_tiny_images(shape):
    sparse = np.zeros(shape, np.float32)
    sparse[0, 0] = 3
    rgb, prior = np.zeros((*shape, 3), np.uint8), np.full(shape, 100.0)
    result = Completer("mspn", "cpu").complete(rgb, sparse, np.eye(3), prior=prior)
    np.testing.assert_allclose(result.depth, 3, rtol=1e-4)


def test_no_samples_give_the_estimate_only_where_asked():
    rgb, depth, K = box_before_wall(228, 304)
    completer, empty = Completer("mspn", "cpu"), np.zeros_like(depth)
    with pytest.raises(InputError, match="no samples"):
        completer.complete(rgb, empty, K, prior=depth)
    result = completer.complete(rgb, empty, K, Settings(min_samples=0), depth)
    assert np.array_equal(result.depth, depth)
    assert not result.valid.any()
    loose = Settings(min_samples=0, max_uncertainty=1)
    assert completer.complete(rgb, empty, K, loose, depth).valid.mean() > 0.7
