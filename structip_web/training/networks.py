"""The architectures of the detector, segmenter, classifier and rescorer.

Submodule attribute names are the weight names in checkpoints and model files, and the keys of `input_shapes` are the
input names in model files. Both keep their stored spellings.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.vision.rescoring import EDGE_FEATURE_COUNT, NEIGHBOUR_COUNT, NODE_FEATURE_COUNT
from structip_web.karyotype.vision.segmentation import CROP_SIZE_PIXELS
from structip_web.karyotype.vision.straightening import (
    DIRECTION_COUNT,
    SIZE_FEATURE_COUNT,
    STRIP_HEIGHT_PIXELS,
    STRIP_WIDTH_PIXELS,
)
from structip_web.training.layers import ResidualBlock, build_conv_block, build_perceptron
from structip_web.training.mapper.network import BandMapper


class UNet(nn.Module):
    """An encoder that halves the resolution for each of `widths` after the first, and a decoder that restores it."""

    def __init__(self, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        levels = list(pairwise(widths))
        self.down = nn.ModuleList(
            nn.Sequential(
                build_conv_block(fine_width, coarse_width, stride=2),
                *(ResidualBlock(coarse_width) for _ in range(depth)),
            )
            for (fine_width, coarse_width), depth in zip(levels, depths, strict=True)
        )
        self.narrow = nn.ModuleList(
            build_conv_block(coarse_width, fine_width, 1) for fine_width, coarse_width in reversed(levels)
        )
        self.up = nn.ModuleList(ResidualBlock(fine_width) for fine_width, _ in reversed(levels))

    def forward(self, x: Tensor) -> Tensor:
        skip_connections = []
        for encoder_block in self.down:
            skip_connections.append(x)
            x = encoder_block(x)
        for projection, decoder_block in zip(self.narrow, self.up, strict=True):
            x = decoder_block(skip_connections.pop() + F.interpolate(projection(x), scale_factor=2.0))
        return x


class Detector(nn.Module):
    """Predicts, for every fourth pixel, a quality logit and the distances to the four sides of its chromosome's box."""

    input_shapes = {"image": (None, 1, None, None)}

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            build_conv_block(1, 16, 5, 2),
            build_conv_block(16, 48, stride=2),
            build_conv_block(48, 48),
            UNet((48, 96, 128, 128), (1, 1, 1)),
        )
        self.head = nn.Conv2d(48, 5, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(image)
        with torch.autocast(image.device.type, enabled=False):
            output = self.head(features.float())
        return output[:, 0] - 2, 16 * (output[:, 1:] / 2).clamp(max=4).exp()


class Segmenter(nn.Module):
    """Predicts mask and core logits from a box's crop and a hint channel, which may mark points on the chromosome."""

    input_shapes = {"crops": (None, 2, CROP_SIZE_PIXELS, CROP_SIZE_PIXELS)}

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(build_conv_block(2, 32, 5, 2), build_conv_block(32, 32), UNet((32, 64, 96), (1, 2)))
        self.head = nn.Sequential(nn.Conv2d(32, 8, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, crops: Tensor) -> Tensor:
        return self.head(self.body(crops)).float()


class Classifier(nn.Module):
    """Predicts logits by class and direction, and an objectness logit, from a strip and its size features."""

    input_shapes = {"strips": (None, 2, STRIP_HEIGHT_PIXELS, STRIP_WIDTH_PIXELS), "sizes": (None, SIZE_FEATURE_COUNT)}

    def __init__(self) -> None:
        super().__init__()
        self.stem = build_conv_block(2, 32, 5, 2)
        self.sizes = nn.Linear(SIZE_FEATURE_COUNT, 32)
        self.body = nn.Sequential(
            ResidualBlock(32),
            build_conv_block(32, 80, stride=2),
            ResidualBlock(80),
            ResidualBlock(80),
            build_conv_block(80, 128, stride=2),
            ResidualBlock(128),
            nn.AvgPool2d((1, STRIP_WIDTH_PIXELS // 8)),
            # There is no pooling along the axis, because the class depends on the positions of the bands.
            nn.Conv2d(128, 256, (STRIP_HEIGHT_PIXELS // 8, 1), bias=False),
            nn.BatchNorm2d(256),
            nn.ReLU(inplace=True),
            nn.Flatten(),
        )
        self.head = nn.Linear(256, len(CLASSES) * DIRECTION_COUNT + 1)

    def forward(self, strips: Tensor, size_features: Tensor) -> tuple[Tensor, Tensor]:
        output = self.head(self.body(self.stem(strips) + self.sizes(size_features)[..., None, None])).float()
        return output[:, 1:].reshape(-1, len(CLASSES), DIRECTION_COUNT), output[:, 0]


class Rescorer(nn.Module):
    """A graph network that predicts the logit that each candidate is the best outline of one complete chromosome."""

    input_shapes = {
        "own": (None, NODE_FEATURE_COUNT),
        "neighbours": (None, NEIGHBOUR_COUNT),
        "pairs": (None, NEIGHBOUR_COUNT, EDGE_FEATURE_COUNT),
    }

    def __init__(self, width: int = 32, layer_count: int = 2) -> None:
        super().__init__()
        self.embed = build_perceptron(NODE_FEATURE_COUNT, width)
        self.messages = nn.ModuleList(
            build_perceptron(2 * width + EDGE_FEATURE_COUNT, width) for _ in range(layer_count)
        )
        self.updates = nn.ModuleList(build_perceptron(3 * width, width) for _ in range(layer_count))
        self.head = nn.Linear(width, 1)

    def forward(self, node_features: Tensor, neighbour_indices: Tensor, edge_features: Tensor) -> Tensor:
        x = self.embed(node_features)
        for message_layer, update_layer in zip(self.messages, self.updates, strict=True):
            neighbours = x[neighbour_indices.long()]
            messages = message_layer(torch.cat([x[:, None].expand_as(neighbours), neighbours, edge_features], 2))
            x = x + update_layer(torch.cat([x, messages.amax(1), messages.mean(1)], 1))
        return self.head(x)[:, 0].float()


NETWORK_CLASSES: dict[str, Callable[[], nn.Module]] = {
    "detector": Detector,
    "segmenter": Segmenter,
    "classifier": Classifier,
    "rescorer": Rescorer,
    "mapper": BandMapper,
}
