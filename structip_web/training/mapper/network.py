"""The band mapper: a convolutional stem, then attention over positions along the strip."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.structure.genome import BIN_TOTAL
from structip_web.karyotype.structure.kinds import BREAKPOINT_COUNT, LOCATED_KIND_COUNT, Kind
from structip_web.karyotype.vision.straightening import STRIP_WIDTH_PIXELS
from structip_web.training.layers import build_perceptron

ROWS_PER_TOKEN = 4
POSITION_COUNT = 32  # embeddings from tip to tip, which are interpolated to the number of tokens
QUERY_COUNT = 1 + BREAKPOINT_COUNT  # further tokens, from which the whole strip and each breakpoint are read
HEAD_COUNT = 4
STEM_WIDTH = 48


class Stem(nn.Module):
    """It has no batch normalization, since a batch of one height holds chromosomes of only a few classes."""

    def __init__(self) -> None:
        super().__init__()
        self.reduction = nn.Sequential(
            *(nn.Conv2d(2, 16, 5, 2, 2), nn.ReLU(inplace=True)),
            *(nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU(inplace=True)),
            *(nn.Conv2d(32, STEM_WIDTH, 3, (1, 2), 1), nn.ReLU(inplace=True)),
        )
        self.residual = nn.Sequential(
            nn.Conv2d(STEM_WIDTH, STEM_WIDTH, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(STEM_WIDTH, STEM_WIDTH, 3, padding=1),
        )

    def forward(self, strips: Tensor) -> Tensor:
        x = self.reduction(strips)
        return (x + self.residual(x)).relu_()


class AttentionBlock(nn.Module):
    """Its depthwise convolution relates neighbouring bands, which attention is slow to learn from positions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(width, width, (5, 1), padding=(2, 0), groups=width, bias=False)
        nn.init.zeros_(self.convolution.weight)
        self.norm, self.qkv, self.projection = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.ReLU(), nn.Linear(3 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        neighbours = self.convolution(x[:, QUERY_COUNT:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, :, 0]
        x = x + F.pad(neighbours, (0, 0, QUERY_COUNT, 0))
        queries, keys, values = self.qkv(self.norm(x)).unflatten(2, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.projection(F.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2))
        return x + self.perceptron(x)


class BandMapper(nn.Module):
    """Reads a strip and its (length, median length of the cell or 0), both in chromosome widths.

    The outputs are the log-likelihood of each kind, and logits of: the class, if it is normal; whether the p arm is
    up; each breakpoint's genome bin, given each located kind; and for each token, its holding the centromere, its
    running from p to q, and its genome bin.
    """

    input_shapes = {"strips": (None, 2, None, STRIP_WIDTH_PIXELS), "lengths": (None, 2)}

    def __init__(self, width: int = 96, block_count: int = 7) -> None:
        super().__init__()
        self.stem = Stem()
        self.token_embedding = nn.Linear(STEM_WIDTH * STRIP_WIDTH_PIXELS // 8, width)
        self.size_embedding = build_perceptron(3, width)
        self.positions = nn.Parameter(0.2 * torch.randn(QUERY_COUNT + POSITION_COUNT, width))
        self.blocks = nn.Sequential(*(AttentionBlock(width) for _ in range(block_count)), nn.LayerNorm(width))
        self.summary_head = nn.Linear(width, len(Kind) + len(CLASSES) + 1)
        self.token_head = nn.Linear(width, 2 + BIN_TOTAL)
        self.kind_embeddings = nn.Parameter(0.5 * torch.randn(LOCATED_KIND_COUNT, BREAKPOINT_COUNT, width))
        self.breakpoint_embedding = nn.Linear(width, width)
        self.pointer = nn.Linear(width, width)
        self.breakpoint_head = nn.Linear(width, BIN_TOTAL)

    def forward(self, strips: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        length, median_length = lengths.unbind(1)
        is_known = (median_length > 0).float()
        relative_length = 2 * (length / median_length.clamp(min=0.1)).log() * is_known
        sizes = self.size_embedding(torch.stack([(length / 5).log(), relative_length, is_known], 1))
        x = self.token_embedding(self.stem(strips).permute(0, 2, 3, 1).flatten(2))
        x = x + F.interpolate(self.positions[None, QUERY_COUNT:].mT, x.shape[1], mode="linear").mT
        x = torch.cat([self.positions[:QUERY_COUNT].expand(x.shape[0], -1, -1), x], 1)
        x = self.blocks(x + sizes[:, None])
        kinds, classes, upright = self.summary_head(x[:, 0]).float().split([len(Kind), len(CLASSES), 1], 1)
        token_features = x[:, QUERY_COUNT:]
        tokens = self.token_head(token_features)
        # Each breakpoint points to the tokens beside its junction, takes their bins, and adds a correction.
        queries = (self.breakpoint_embedding(x[:, None, 1:QUERY_COUNT]) + self.kind_embeddings).relu().flatten(1, 2)
        attention = (self.pointer(queries) @ token_features.mT / x.shape[2] ** 0.5).softmax(2)
        breakpoints = (attention @ tokens[..., 2:] + self.breakpoint_head(queries)).unflatten(1, (-1, BREAKPOINT_COUNT))
        return kinds, classes, upright[:, 0], breakpoints.float(), tokens.float()
