"""List a PyTorch model's convolutions on the meta device: no GPU, no weights, no arithmetic."""

import pandas as pd
import torch
from torch.utils._python_dispatch import TorchDispatchMode

AXES = {"w": "width", "h": "height", "d": "depth"}


class Convolutions(TorchDispatchMode):
    """Sees every convolution that runs, `torch.nn.functional` calls included."""

    def __init__(self):
        super().__init__()
        self.rows = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        y = func(*args, **(kwargs or {}))
        if func is torch.ops.aten.convolution.default:
            self.rows.append(describe(y, *args))
        return y


def describe(y, x, weight, bias, stride, pad, dilation, transposed, out_pad, groups):
    if transposed:  # perfkit describes it as the backward pass of the opposite convolution
        x, y = y, x
    row = {"direction": "bwd" if transposed else "fwd", "transposed": transposed}
    row |= {"dtype": str(x.dtype), "layout": "NCDHW" if x.dim() == 5 else "NCHW"}
    row |= {"batch": x.shape[0], "in_channels": x.shape[1], "out_channels": y.shape[1]}
    row |= {"groups": groups, "height": 1, "filter_h": 1}
    for back, (axis, size) in zip(range(1, x.dim() - 1), AXES.items(), strict=False):
        row |= {size: x.shape[-back], f"out_{size}": y.shape[-back]}
        row[f"filter_{axis}"] = weight.shape[-back]
        for name, values in (("stride", stride), ("pad", pad), ("dilation", dilation)):
            row[f"{name}_{axis}"] = values[-min(back, len(values))]  # one value serves every axis
    return row


if __name__ == "__main__":
    with torch.device("meta"), torch.no_grad():
        # Build your own model and input here.
        model = torch.nn.Sequential(
            torch.nn.Conv3d(16, 96, 3, padding=1),
            torch.nn.ConvTranspose3d(96, 3, (1, 4, 4), stride=(1, 2, 2), padding=(0, 1, 1)),
        ).to(torch.bfloat16)
        latent = torch.empty(1, 16, 5, 64, 48, dtype=torch.bfloat16)
        with Convolutions() as seen:
            model(latent)
    print(pd.DataFrame(seen.rows).to_csv(index=False), end="")
