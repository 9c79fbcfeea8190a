import numpy as np
import torch

from depth_completion_ros.networks.realtime import Realtime
from depth_completion_ros.training import teacher
from depth_completion_ros.training.folders import Frame, write_frame
from depth_completion_ros.training.realtime_task import RealtimeTask
from depth_completion_ros.training.recipe import Recipe, Source
from models import box_before_wall


def test_the_targets_follow_the_crop_and_reach_the_coarse_levels(tmp_path, monkeypatch):
    def redness(_name, _tokens, rgb, _device):
        green = torch.tensor(rgb[2::4, 2::4, 1:2]) / 255
        return -green * torch.linspace(1, 2, 8)

    monkeypatch.setattr(teacher, "features", redness)
    rgb, depth, K = box_before_wall()
    rgb, depth = np.roll(rgb, 40, 1), np.roll(depth, 40, 1)  # so that a mirror matters
    write_frame(tmp_path / "boxes", "a", Frame(rgb, K, depth))
    sources = Source("boxes", 1, plain=1), Source("rooms", 1)
    recipe = Recipe(tmp_path, sources, 1, 16, crop=(96, 128), options={"teacher": ["boxes"]})
    network = Realtime((16, 16, 16, 16), (1, 1, 1), (1, 1), hints=True, mimic=1)
    task = RealtimeTask(recipe, 1, network)
    *_, truth, _, targets = batch = task[0]
    assert not targets[8:].any()
    truth, targets = truth[:8, 0, 2::4, 2::4], targets[:8, 0]
    on_box = truth < 1.2 * truth.where(truth > 0, np.inf).amin((1, 2), keepdim=True)
    assert ((targets > 0) == on_box)[truth > 0].float().mean() > 0.93
    task.loss(network, batch).backward()
    assert network.mimic.weight.grad.abs().sum() > 0
