import numpy as np
import pytest

from depth_completion_ros.completer import Completer, Completion
from depth_completion_ros.evaluation import rays
from depth_completion_ros.training.scene import cut_textures


@pytest.fixture(scope="module")
def shots():
    return [shot for _, shot in rays.shots("streets", 2, cut_textures([], 16), seed=7)]


def figures(shot, depth, valid):
    return rays.shares(rays.count(shot, Completion(depth, depth / 100, valid)))


def test_the_lidar_measures_the_surfaces_that_the_camera_sees(shots):
    for shot in shots:
        at = shot.sparse > 0
        assert np.mean(np.abs(shot.sparse[at] / shot.truth[at] - 1) < 0.03) > 0.9


def test_each_kind_of_error_is_counted(shots):
    shot = max(shots, key=lambda shot: len(shot.poles))
    truth, covered = np.minimum(shot.truth, 1000), shot.covered
    assert figures(shot, truth * 1.09, covered)["too_far"] == 0
    assert figures(shot, truth * 1.11, covered)["too_far"] == 1
    assert figures(shot, truth * 0.89, covered)["too_near"] == 1
    assert figures(shot, truth, np.isinf(shot.truth))["too_near"] == 1
    one = np.zeros(truth.shape, bool)
    one.ravel()[shot.poles[0]] = True
    assert figures(shot, truth, one)["poles_published"] == 1 / len(shot.poles) < 1
    assert figures(shot, truth * 2, one)["poles_published"] == 0


def test_the_default_model_publishes_few_wrong_pixels(shots):
    completer = Completer()
    for shot in shots:
        result = completer.complete(shot.rgb, shot.sparse, shot.camera.matrix)
        got = rays.shares(rays.count(shot, result))
        assert got["too_far"] < 0.02 and got["too_near"] < 0.03 and got["valid_in_coverage"] > 0.5
