"""Processes that use PyTorch. They are forked from one that has imported it, which saves seconds for each."""

import importlib
import multiprocessing
import os
import time
import traceback
from multiprocessing.connection import Connection
from typing import Any

GRACE_SECONDS = 3
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["torch._inductor.compile_fx", "transformers.models.bert.modeling_bert", "onnxscript"])


def call(function: str, arguments: tuple[Any, ...], parent: Connection) -> None:
    module, _, name = function.rpartition(".")
    try:
        getattr(importlib.import_module(module), name)(*arguments, parent)
    except (EOFError, ConnectionError):
        pass  # The parent has stopped it.
    except Exception:
        parent.send(RuntimeError(traceback.format_exc()))


class Worker:
    """Calls `module.function(*arguments, connection)`."""

    def __init__(self, timeout: float, function: str, *arguments: Any) -> None:
        self.timeout = timeout
        # Otherwise an import that asks whether there is a GPU starts the driver, which a forked process cannot use.
        os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
        self.connection, other_end = CONTEXT.Pipe()
        self.process = CONTEXT.Process(target=call, args=(function, arguments, other_end), daemon=True)
        self.process.start()
        other_end.close()

    def receive(self) -> Any:
        if not self.connection.poll(self.timeout):
            self.process.kill()
            raise TimeoutError(f"no answer in {self.timeout:g} s")
        try:
            answer = self.connection.recv()
        except EOFError:
            self.process.join()
            raise RuntimeError(f"its process ended with status {self.process.exitcode}") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def ask(self) -> Any:
        self.connection.send(None)
        return self.receive()


def stop(workers: list[Worker]) -> None:
    for worker in workers:
        worker.connection.close()
    deadline = time.monotonic() + GRACE_SECONDS
    for worker in workers:
        worker.process.join(max(0, deadline - time.monotonic()))
        worker.process.kill()
        worker.process.join()
