"""A worker that decodes through the ONNX Runtime plugin, with the cache bound in device memory."""

import time
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from benchmarks.language_cases import Decoding
from tests.support.onnx_cases import Array
from tests.support.provider import open_session, package


def serve(case: Decoding, model: Path, device: str, seed: int, parent: Connection) -> None:
    """Sends the logits of a text whose last tokens came one by one. When the parent asks, it times those tokens."""
    session = open_session(model, device=device, strict=True, device_tensors=True)
    binding, text, sizes = session.io_binding(), case.text(seed), case.sizes
    binding.bind_output("logits")
    for past in session.get_inputs()[2:]:
        cache = package().device_tensor((1, sizes.cache_heads, case.long, sizes.head), np.float16)
        binding.bind_ortvalue_input(past.name, cache)
        binding.bind_ortvalue_output(past.name.replace("past_key_values", "present"), cache)
    mask = np.ones((1, len(text)), np.int64)
    step_logits = np.empty((1, 1, sizes.vocabulary), np.float16)

    def run(start: int, end: int) -> None:
        binding.bind_cpu_input("input_ids", text[None, start:end])
        binding.bind_cpu_input("attention_mask", mask[:, :end])
        session.run_with_iobinding(binding)

    run(0, case.cached)
    logits: list[Array] = [binding.get_outputs()[0].numpy()[0].copy()]
    binding.bind_output("logits", "cpu", 0, np.float16, step_logits.shape, step_logits.ctypes.data)
    for place in range(case.cached, len(text)):
        run(place, place + 1)
        logits.append(step_logits[0].copy())
    parent.send(np.concatenate(logits))

    parent.recv()
    times = []
    for place in [*range(case.cached, len(text))] * 4:
        start = time.perf_counter()
        run(place, place + 1)
        times.append((time.perf_counter() - start) * 1e6)
    parent.send({"p50_us": float(np.median(times))})
