from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from depth_completion_ros import Completer
from depth_completion_ros.errors import InputError
from depth_completion_ros.networks import rescale
from depth_completion_ros.networks.realtime_frame import _window, find_samples
from depth_completion_ros.sampling import sensors
from depth_completion_ros.settings import Settings
from depth_completion_ros.training import scenes
from depth_completion_ros.training.scene import cut_textures
from models import box_before_wall, camera, rmse, sampled


@pytest.fixture(scope="module")
def completer():
    return Completer()


def test_the_image_makes_it_better_than_interpolation(completer):
    rgb, truth, K = box_before_wall()
    sparse = sampled(truth, 200)
    ours, linear = (c.complete(rgb, sparse, K).depth for c in (completer, Completer("linear")))
    assert rmse(ours, truth) < 0.6 * rmse(linear, truth)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (201, 2), (61, 83), (777, 1031)])
def test_any_size_gives_the_plane_back(completer, shape):
    sparse = sampled(np.full(shape, 3, np.float32), 400)
    result = completer.complete(np.full((*shape, 3), 120, np.uint8), sparse, camera(*shape))
    assert [(a.shape, a.dtype) for a in (result.depth, result.uncertainty, result.valid)] == [
        (shape, np.float32),
        (shape, np.float32),
        (shape, bool),
    ]
    assert np.median(np.abs(result.depth - 3)) < 0.03
    assert (result.depth > 0).all() and np.isfinite(result.depth + result.uncertainty).all()


@pytest.mark.parametrize("scale", [0.1, 10])
def test_scaling_the_samples_scales_the_result(scale):
    completer = Completer(device="torch")  # in f32 on every processor
    rgb, truth, K = box_before_wall()
    sparse = sampled(truth, 200)
    plain, scaled = (completer.complete(rgb, sparse * s, K) for s in (1, scale))
    np.testing.assert_allclose(scaled.depth, scale * plain.depth, rtol=2e-3)
    np.testing.assert_allclose(scaled.uncertainty, scale * plain.uncertainty, rtol=2e-2)


@pytest.mark.parametrize("model", ["realtime", "nearest", "linear"])
@pytest.mark.parametrize("where", [np.s_[0, 0], np.s_[119, 159], np.s_[60, ::4], np.s_[::3, 7]])
def test_one_sample_or_one_line_gives_finite_depth(model, where):
    rgb, truth, K = box_before_wall()
    sparse = np.zeros_like(truth)
    sparse[where] = truth[where]
    result = Completer(model).complete(rgb, sparse, K)
    assert 0.2 < result.depth.min() <= result.depth.max() < 60
    assert np.isfinite(result.uncertainty).all()
    assert result.valid.mean() < 0.15


def test_too_few_samples_give_nothing_valid(completer):
    rgb, truth, K = box_before_wall()
    sparse = sampled(truth, 200)
    assert completer.complete(rgb, sparse, K, Settings(min_samples=200)).valid.any()
    assert not completer.complete(rgb, sparse, K, Settings(min_samples=201)).valid.any()
    assert not completer.complete(rgb, sampled(truth, 4), K).valid.any()


@pytest.mark.parametrize("model", ["realtime", "linear"])
@pytest.mark.parametrize("shape", [(120, 160), (300, 400), (720, 1280)])
def test_no_valid_pixel_floats_between_box_and_wall(model, shape):
    rgb, truth, K = box_before_wall(*shape)
    result = Completer(model).complete(rgb, sampled(truth, 1000), K)
    assert result.valid.mean() > 0.7
    assert not (result.valid & (result.depth > 2.4) & (result.depth < 3.6)).any()


def test_pixels_far_from_every_sample_are_invalid(completer):
    rgb, truth, K = box_before_wall()
    sparse = sampled(truth, 2000)
    sparse[:60], sparse[:, 100:] = 0, 0
    valid = completer.complete(rgb, sparse, K).valid
    assert valid[64:, :96].mean() > 0.8
    assert not valid[:52].any() and not valid[:, 108:].any()


@pytest.mark.parametrize("seed", range(40))
def test_skipping_rows_never_skips_a_sample(seed):
    rng = np.random.default_rng(seed)
    height = int(rng.integers(1, 800))
    first, last = np.sort(rng.integers(height, size=2))
    top, rows = _window(first, last, int(10 ** rng.uniform(0, 5)), (height, 900), 300)
    assert 0 <= top <= first and last < top + rows and rows % 32 == 0
    assert top == 0 or top + rows <= height


@pytest.mark.parametrize("seed", range(10))
def test_zooming_keeps_each_sample_on_its_ray_and_in_raster_order(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 200, 2)
    K, rgb = camera(height, width), np.zeros((height, width, 3), np.uint8)
    u, v, depth_m = samples = find_samples(sampled(np.ones((height, width), "f4"), 300, seed))
    large, (x, y, same), large_K = rescale.zoom(rgb, samples, K)
    exact = large_K @ np.linalg.inv(K) @ [u, v, np.ones(len(u))]
    assert np.abs(exact[:2] - [x, y]).max() <= 0.5 + 1e-9
    assert (np.diff(np.ravel_multi_index((y, x), large.shape[:2])) > 0).all()
    assert np.array_equal(same, depth_m)


def test_unzooming_publishes_no_blend_of_two_surfaces():
    depth = np.where(np.tri(30, 45), np.float32(2), np.float32(2.3))
    maps = depth, depth / 1000, np.ones(depth.shape, bool)
    result, uncertainty, valid = rescale.unzoom(maps, (20, 30), 200, 0.05)
    miss = np.minimum(abs(result - 2), abs(result - 2.3))
    assert miss.max() > 0.05 and (uncertainty >= miss - 1e-6).all()
    assert miss[valid].max() < 0.03 * 2.3 and valid.mean() > 0.9


def test_gross_outliers_hardly_matter_and_near_ones_are_not_published_over(completer):
    rgb, truth, K = box_before_wall(240, 320)
    clean = sampled(truth, 500)
    sparse = sensors.with_outliers(clean, 0.05, np.random.default_rng(0))
    result = completer.complete(rgb, sparse, K)
    wall = np.s_[:, 230:]
    assert np.abs(result.depth - truth)[wall].max() < 0.3
    near = (sparse < clean)[wall]
    assert near.any() and not result.valid[wall][near].any()
    assert result.valid[wall].mean() > 0.8


def test_a_return_from_a_pole_too_thin_to_see_is_published(completer):
    rgb, truth, K = box_before_wall(240, 320)
    sparse = sensors.beams(truth, K, 16, np.random.default_rng(0))
    row = np.flatnonzero(sparse[:, 280])[2]
    sparse[row, 280] = 3
    result = completer.complete(rgb, sparse, K)
    assert result.valid[row, 280] and result.depth[row, 280] == pytest.approx(3, rel=0.1)
    assert (result.uncertainty <= Settings().max_uncertainty * result.depth * 1.001)[
        result.valid
    ].all()


def test_a_hole_in_a_dense_scan_is_invalid(completer):
    sparse = sampled(np.full((240, 320), 5, np.float32), 8000)
    sparse[90:150, 130:190] = 0
    valid = completer.complete(np.full((240, 320, 3), 90, np.uint8), sparse, camera(240, 320)).valid
    assert valid[:80].mean() > 0.95
    assert not valid[104:136, 144:176].any()


def test_the_sky_is_invalid_even_between_samples(completer):
    rng, textures = np.random.default_rng(123), cut_textures([], 16)
    sky = published = 0
    for _ in range(8):
        frame = scenes.street(rng, textures).photograph()
        sparse = sensors.beams(frame.depth, frame.K, 16, rng)
        valid = completer.complete(frame.rgb, sparse, frame.K).valid
        sky += np.isinf(frame.depth).sum()
        published += valid[np.isinf(frame.depth)].sum()
        assert valid[np.isfinite(frame.depth)].mean() > 0.4
    assert sky > 20_000
    assert published < 0.01 * sky


def test_every_way_to_say_no_sample_and_any_layout_give_the_same(completer):
    rgb, truth, K = box_before_wall()
    sparse = sampled(truth, 200)
    expected = completer.complete(rgb, sparse, K).depth
    frozen = np.asfortranarray(rgb)
    frozen.flags.writeable = False
    for none in (np.nan, np.inf, -np.inf):
        other = np.asfortranarray(np.where(sparse > 0, sparse, none), float)
        np.testing.assert_array_equal(completer.complete(frozen, other, K.tolist()).depth, expected)


def test_results_stand_alone_across_calls_and_threads(completer):
    rgb, truth, K = box_before_wall()
    inputs, given = [sampled(truth, 100, seed) for seed in range(4)], K.copy()
    expected = [completer.complete(rgb, sparse, K).depth.copy() for sparse in inputs]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda sparse: completer.complete(rgb, sparse, K), inputs * 3))
    np.testing.assert_array_equal([result.depth for result in results], expected * 3)
    np.testing.assert_array_equal(K, given)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rgb, sparse, K: (rgb / 255, sparse, K), "uint8"),
        (lambda rgb, sparse, K: (rgb[..., 0], sparse, K), "H x W x 3"),
        (lambda rgb, sparse, K: (rgb, sparse.T, K), r"\(160, 120\), but the image"),
        (lambda rgb, sparse, K: (rgb, sparse.astype(np.uint16), K), "float metres"),
        (lambda rgb, sparse, K: (rgb, sparse * 0, K), "no samples"),
        (lambda rgb, sparse, K: (rgb, sparse * 1e30, K), "depths must be"),
        (lambda rgb, sparse, K: (rgb, sparse, K * 0), "K must be"),
        (lambda rgb, sparse, K: (rgb, sparse, K.T), "K must be"),
        (lambda rgb, sparse, K: (rgb, sparse, K.ravel()), "K must be"),
    ],
)
def test_bad_input_is_named(completer, change, cause):
    rgb, truth, K = box_before_wall()
    with pytest.raises(InputError, match=cause):
        completer.complete(*change(rgb, sampled(truth, 50), K))
