"""Building blocks that several networks share."""

from torch import Tensor, nn


def build_conv_block(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int | tuple[int, int] = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def build_perceptron(in_features: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(in_features, width), nn.SiLU(), nn.Linear(width, width))


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        norm = nn.BatchNorm2d(width)
        nn.init.constant_(norm.weight, 0.3)
        self.body = nn.Sequential(
            build_conv_block(width, width), nn.Conv2d(width, width, 3, padding=1, bias=False), norm
        )

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.body(x)).relu_()
