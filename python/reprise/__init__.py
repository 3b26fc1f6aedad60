"""Records GPU work once and replays it: ONNX models, and your own kernels. It mirrors the C++ API."""

from reprise._core import *  # noqa: F403
