"""A small Xu-Net: a fixed high-pass filter, then convolutions that learn to tell two kinds of picture apart."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, conv2d

BATCH = 32
_HIGH_PASS = (
    torch.tensor([[-1, 2, -2, 2, -1], [2, -6, 8, -6, 2], [-2, 8, -12, 8, -2], [2, -6, 8, -6, 2], [-1, 2, -2, 2, -1]])
    / 12
)


def with_low_bits(faces: Tensor, planes: int) -> Tensor:
    """LSB replacement: the lowest bits of every value give way to random ones."""
    return faces >> planes << planes | torch.randint_like(faces, 1 << planes)


class XuNet(nn.Module):
    """Takes pictures in bytes. Gives a logit: positive for a picture that hides something."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, 8, 5, padding=2, bias=False)
        self.rest = nn.Sequential(nn.BatchNorm2d(8), nn.Tanh())
        for inputs, outputs, size in ((8, 16, 5), (16, 32, 1), (32, 64, 1), (64, 128, 1)):
            self.rest.extend([nn.AvgPool2d(2), nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False)])
            self.rest.extend([nn.BatchNorm2d(outputs), nn.Tanh() if size > 1 else nn.ReLU()])
        self.last = nn.Linear(128, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        residual = conv2d(pixels.permute(0, 3, 1, 2).float(), _HIGH_PASS.expand(3, 1, 5, 5), padding=2, groups=3)
        logits: Tensor = self.last(self.rest(self.first(residual).abs()).mean((2, 3)))
        return logits[:, 0]

    def fit(self, covers: Tensor, hiding: Tensor, steps: int) -> "XuNet":
        optimizer = torch.optim.Adam(self.parameters(), 3e-3)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        labels = torch.arange(2.0).repeat_interleave(BATCH // 2)
        for _ in range(steps):
            places = torch.randint(min(len(covers), len(hiding)), (BATCH // 2,))
            optimizer.zero_grad()
            loss = binary_cross_entropy_with_logits(self(torch.cat([covers[places], hiding[places]])), labels)
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            schedule.step()
        return self.eval()

    @torch.inference_mode()
    def flagged(self, faces: Tensor) -> float:
        """The paper's detection rate: the percentage of these pictures said to hide something."""
        return 100 * float((torch.cat([self(batch) for batch in torch.split(faces, 64)]) > 0).float().mean())
