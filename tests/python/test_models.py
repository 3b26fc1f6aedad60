"""Third-party models, against the values that ONNX Runtime gave."""

import pytest

from command import reprise
from support import POSED_DEVICES
from third_party import MODELS

EVERY_RUN = [("cpu", name) for name in MODELS] + [(device, name) for device in POSED_DEVICES for name in MODELS[:3]]
FULL_RUN = [pytest.param(device, name, marks=pytest.mark.slow) for device in POSED_DEVICES for name in MODELS[3:]]


@pytest.mark.parametrize(("device", "name"), EVERY_RUN + FULL_RUN)
def test_model_passes(models, device, name):
    lines = reprise("check", "--device", device, models / name).splitlines()
    assert lines[0].startswith(f"device: {device} ")
    assert lines[-1] == "1 passed, 0 failed, 0 skipped", lines
