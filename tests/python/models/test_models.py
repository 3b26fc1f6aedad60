"""Third-party models, and faults that users met in other runtimes, against the values that ONNX Runtime gave."""

import pytest

from tests.support.cases.third_party import CASES
from tests.support.command import reprise
from tests.support.models.small import POSED_DEVICES

EVERY_RUN = [("cpu", name) for name in CASES] + [(device, name) for device in POSED_DEVICES for name in CASES[:3]]
FULL_RUN = [pytest.param(device, name, marks=pytest.mark.slow) for device in POSED_DEVICES for name in CASES[3:]]


@pytest.mark.parametrize(("device", "name"), EVERY_RUN + FULL_RUN)
def test_model_passes(data, device, name):
    lines = reprise("check", "--device", device, data / name).splitlines()
    assert lines[0].startswith(f"device: {device} ")
    assert lines[-1] == "1 passed, 0 failed, 0 skipped", lines
