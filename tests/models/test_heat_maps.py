import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM
from torch import nn

from covid_models import find_chest
from covid_models.imaging.film import Film
from covid_models.imaging.geometry import Box, bounds
from covid_models.networks.logits import class_logits, evidence
from covid_models.networks.lw_covidnet import MULTIPLIER, Separable
from covid_models.prediction import GUIDED
from covid_models.runtime import inference


class Tapped(nn.Module):
    """The network, with a layer for pytorch-grad-cam to hook."""

    def __init__(self, model):
        super().__init__()
        self.network, self.tap, self.output = model.network, nn.Identity(), model.config.output

    def forward(self, films):
        features = self.tap(self.network.forward_features(films).requires_grad_())
        return evidence(class_logits(self.network.forward_head(features), self.output))


@pytest.mark.parametrize("number", range(4))
def test_grad_cam_agrees_with_pytorch_grad_cam(number, models, png):
    model, chest = models[number], find_chest(png)
    seen, tapped = model.explain(chest), Tapped(model)
    films = torch.from_numpy(model.config.preparation(chest))[None]
    compared = 0
    with GradCAM(tapped, [tapped.tap]) as reference:
        for index, name in enumerate(model.classes):
            theirs = reference(films, [lambda scores, index=index: scores[index]])[0]
            ours = cv2.resize(seen.grids[name], theirs.shape)
            if theirs.any() or ours.any():
                assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] >= 0.99
                compared += 1
    assert compared


def test_heat_lands_on_the_pixels_that_the_network_saw(pixels, model):
    """A mark in the film is looked up in the network's input, and mapped back as heat."""
    wide = np.pad(pixels // 2, ((30, 200), (600, 90)))
    wide[226:234, 736:744] = 255
    seen = model.explain(Film(wide))
    assert seen.chest.region != Box() and seen.heatmap.shape == wide.shape
    shown = model.config.preparation(seen.chest)[0]
    grid = (shown > shown.max() - 0.1 * np.ptp(shown)).astype(np.float32)
    heat = replace(seen, grids={seen.target: grid}).heatmap
    assert np.argwhere(heat > 0.5).mean(0) == pytest.approx((229.5, 739.5), abs=3)


def test_the_network_sees_the_lungs_and_not_the_corners(png, model):
    seen = model.explain(png)
    lungs = bounds(seen.chest.lungs).within(seen.chest.region)
    assert seen.box == pytest.approx(lungs.grown(0.08).clipped(), abs=0.01)
    assert not seen.heatmap[-5:].any()


def test_weak_evidence_looks_weak_and_none_says_so(png, model):
    chest = find_chest(png)
    outputs, heat, *_ = model.run(model.config.preparation(chest))
    peak = heat / heat.max((1, 2), keepdims=True).clip(1e-9)
    name = model.classes[int(heat.max((1, 2)).argmax())]

    def seen_at(share):
        return model.interpret(
            chest, [outputs, peak * model.config.calibration.strong_heat * share]
        )

    full, weak, none = map(seen_at, (1, 0.3, 0.02))
    assert full.map(name).max() > 0.9 and 0.2 < weak.map(name).max() < 0.4
    assert weak.has_evidence(name) and not none.has_evidence(name)
    assert none.share_in_lungs(name) is None
    drawn = np.asarray(none.overlay(name)).astype(int)
    assert (drawn[..., 0] == drawn[..., 2]).all()  # no colour
    assert (drawn[:60, :, 0] != chest.upright[:60]).any()  # but words


def test_maps_change_when_the_weights_are_randomised(png, model):
    trained = model.explain(png)
    likeness = []
    for seed in range(3):
        torch.manual_seed(seed)
        network = copy.deepcopy(model.network)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight.copy_(
                    layer.weight.flatten()[torch.randperm(layer.weight.numel())].view_as(
                        layer.weight
                    )
                )
        shuffled = replace(
            model, run=inference.eager(inference.classifier_forward(network, model.config.output))
        )
        grid = shuffled.explain(png).grids[trained.label]
        pair = grid.ravel(), trained.grids[trained.label].ravel()
        likeness.append(np.corrcoef(*pair)[0, 1] if np.ptp(grid) > 0 else 0)
    assert np.mean(likeness) < 0.5


def test_threads_can_share_a_model(pixels, model):
    films = [Film(pixels), Film(pixels[:, ::-1].copy()), Film(pixels[20:])] * 2
    alone = [model.explain(film).heatmap for film in films]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda film: model.explain(film).heatmap, films))
    assert all(np.allclose(a, b, atol=1e-4) for a, b in zip(alone, together, strict=True))


def test_each_network_has_its_own_attention(models, png):
    for model, count in zip(models, (1, 4, 1, 0), strict=True):
        seen = model.explain(png)
        assert len(model.config.listing.attention) == count
        for name in model.config.listing.attention:
            assert 0 <= seen.map(name).min() < seen.map(name).max() <= 1
    vgg = models[3]
    seen = vgg.explain(png)
    seen = replace(seen, target=max(vgg.classes, key=lambda name: seen.grids[name].max()))
    guided = vgg.guide(seen).map(GUIDED)
    assert guided.max() > 0 and guided.sum() < seen.heatmap.sum()


def test_a_folded_separable_convolution_equals_the_two_steps():
    torch.manual_seed(0)
    layer, x = Separable(5, dilation=2).eval(), torch.randn(2, 5, 14, 14)
    plain = x + layer.pointwise(layer.depthwise(torch.cat([x] * MULTIPLIER, 1)))
    assert torch.allclose(layer(x), plain, atol=1e-5)
