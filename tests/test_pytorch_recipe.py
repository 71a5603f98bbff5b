import io
import runpy
from pathlib import Path

import pandas as pd
import pytest

from perfkit import read_problems

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
RECIPE = str(Path(__file__).resolve().parents[1] / "examples" / "pytorch_convolutions.py")


def test_the_recipe_prints_a_table_that_perfkit_reads(capsys):
    runpy.run_path(RECIPE, run_name="__main__")
    assert read_problems(io.StringIO(capsys.readouterr().out))["problem"].tolist() == [
        "16-5-64-48-3x3x3-96-5-64-48-1-1x1x1-1x1x1-1x1x1-0-NCDHW-BF16-F",
        "96-5-64-48-1x4x4-3-5-128-96-1-0x1x1-1x2x2-1x1x1-0-NCDHW-BF16-B_t",
    ]


def test_functional_calls_of_mixed_rank():
    functional = torch.nn.functional
    with torch.device("meta"), runpy.run_path(RECIPE)["Convolutions"]() as seen:
        functional.conv1d(torch.empty(2, 4, 9), torch.empty(6, 2, 3), groups=2)
        functional.conv2d(torch.empty(1, 4, 8, 8), torch.empty(6, 4, 3, 3), stride=2)
    table = read_problems(io.StringIO(pd.DataFrame(seen.rows).to_csv(index=False)))
    assert table["problem"].tolist() == [
        "4-1-9-1x3-6-1-7-2-0x0-1x1-1x1-0-NCHW-FP32-F_g2",
        "4-8-8-3x3-6-3-3-1-0x0-2x2-1x1-0-NCHW-FP32-F",
    ]
