"""A Piper voice and whisper-tiny's encoder, against the values that ONNX Runtime gave."""

import pytest

from tests.support.comparing import check_folder


@pytest.mark.slow
@pytest.mark.parametrize("name", ["piper", "whisper_encoder"])
def test_model_passes(speech, name):
    check_folder(speech / name)
