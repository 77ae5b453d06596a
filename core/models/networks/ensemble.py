"""Two unlike networks, whose mistakes differ and partly cancel."""

from torch import Tensor, nn

from .fcn import FineFcn
from .pan import FinePan


class FcnWithPan(nn.Module):
    """The mean of both networks' logits.

    PANet's pretrained encoder tells plants apart better, but takes shadows on strange soil for plants. The FCN
    goes more by colour.
    """

    def __init__(self, encoder: nn.Module, inputs: int, outputs: int) -> None:
        super().__init__()
        self.fcn = FineFcn(inputs, outputs)
        self.pan = FinePan(encoder, inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return (self.fcn(x) + self.pan(x)) / 2
