"""Workers that run the models of decoder.py in PyTorch, with the weights of their files."""

from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import onnx
import torch
import torch._inductor.config
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.decoder import BLOCK, EPSILON, Sizes
from benchmarks.language_cases import Decoding
from benchmarks.peer import Call, DeviceLock, Model, Replay, compiled, torch_device
from benchmarks.timing import latency

COPY_BYTES = 256 << 20
COMPILE_SECONDS = 600
Cache = tuple[Tensor, Tensor]


class Weights:
    """Hands out a file's constants in the order in which decoder.py wrote them."""

    def __init__(self, path: Path, sizes: Sizes, device: str, dtype: torch.dtype) -> None:
        def load(tensor: onnx.TensorProto) -> Tensor:
            return torch.tensor(numpy_helper.to_array(tensor, str(path.parent))).to(device)

        stored = onnx.load(path, load_external_data=False).graph.initializer
        self.loaded = (load(tensor) for tensor in stored if tensor.data_type != onnx.TensorProto.INT64)
        self.bits, self.dtype = sizes.bits, dtype

    def plain(self) -> Tensor:
        return next(self.loaded).to(self.dtype)

    def matrix(self) -> Tensor:
        """With a row for each result."""
        if self.bits == 16:
            return self.plain().T.contiguous()
        codes, scales = next(self.loaded), next(self.loaded)
        if self.bits == 4:
            codes = torch.stack([codes & 15, codes >> 4], -1)
        centred = codes.reshape(*scales.shape, BLOCK).to(self.dtype) - 2 ** (self.bits - 1)
        return (centred * scales[..., None]).flatten(-2)


def norm(x: Tensor, gain: Tensor) -> Tensor:
    return functional.rms_norm(x, gain.shape, gain, EPSILON)


class Layer:
    def __init__(self, weights: Weights, sizes: Sizes) -> None:
        self.sizes = sizes
        self.first_gain, self.packed, self.out = weights.plain(), weights.matrix(), weights.matrix()
        self.second_gain = weights.plain()
        self.gate = weights.plain().T if sizes.experts else weights.matrix()
        self.up, self.down = weights.matrix(), weights.matrix()

    def attend(self, x: Tensor, rotate: Callable[[Tensor], Tensor], cache: Cache | None, places: Tensor) -> Tensor:
        sizes = self.sizes
        heads = functional.linear(x, self.packed).unflatten(-1, (-1, sizes.head)).transpose(1, 2)
        queries, keys, values = heads.split([sizes.heads, sizes.cache_heads, sizes.cache_heads], 1)
        queries, keys, mask = rotate(queries), rotate(keys), None
        if cache:
            cache[0][:, :, places], cache[1][:, :, places] = keys, values
            keys, values = cache
            mask = (torch.arange(keys.shape[2], device=x.device) <= places).view(1, 1, 1, -1)
        keys, values = (each.repeat_interleave(sizes.heads // sizes.cache_heads, 1) for each in (keys, values))
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, is_causal=not cache)
        return functional.linear(mixed.transpose(1, 2).flatten(2), self.out)

    def transform(self, x: Tensor) -> Tensor:
        gate = functional.linear(x, self.gate)
        if not self.sizes.experts:
            return functional.linear(functional.silu(gate) * functional.linear(x, self.up), self.down)
        # This is only a reference, so it runs every expert.
        best, chosen = gate.topk(self.sizes.chosen)
        shares = torch.zeros_like(gate).scatter(-1, chosen, best.softmax(-1))
        inner = torch.einsum("btw,ehw->bteh", x, self.up)
        inner = functional.silu(inner[..., ::2]) * inner[..., 1::2]
        return torch.einsum("bteh,ewh->btw", inner * shares[..., None], self.down)


class Decoder(nn.Module):
    """With `cached`, it takes the token after so many, and has a static cache. Otherwise it takes a whole text."""

    def __init__(self, path: Path, sizes: Sizes, device: str, dtype: torch.dtype, cached: int = 0) -> None:
        super().__init__()
        weights = Weights(path, sizes, device, dtype)
        self.cosines, self.sines, self.table = weights.plain(), weights.plain(), weights.plain()
        self.layers = [Layer(weights, sizes) for _ in range(sizes.layers)]
        self.gain, self.head = weights.plain(), weights.matrix()
        shape = (1, sizes.cache_heads, 1 << cached.bit_length(), sizes.head)
        self.caches = [(self.gain.new_ones(shape), self.gain.new_ones(shape)) if cached else None for _ in self.layers]
        self.first = torch.tensor(cached, device=device)

    def forward(self, ids: Tensor) -> Tensor:
        places = self.first + torch.arange(ids.shape[1], device=ids.device)
        cosines, sines = self.cosines[places], self.sines[places]

        def rotate(x: Tensor) -> Tensor:
            low, high = x.chunk(2, -1)
            return torch.cat([low * cosines - high * sines, high * cosines + low * sines], -1)

        x = self.table[ids]
        for layer, cache in zip(self.layers, self.caches, strict=True):
            x = x + layer.attend(norm(x, layer.first_gain), rotate, cache, places)
            x = x + layer.transform(norm(x, layer.second_gain))
        return functional.linear(norm(x, self.gain), self.head)


@torch.no_grad()
def logits(case: Decoding, model: Path, spec: str, seed: int, parent: Connection) -> None:
    """Sends the logits of the case's text in float32, and in float16."""
    device = torch_device(spec)
    text = torch.tensor(case.text(seed)[None], device=device)
    parent.send([Decoder(model, case.sizes, device, each)(text)[0].cpu().numpy() for each in (torch.float, torch.half)])


def both_modes(module: Decoder, ids: Tensor, folder: Path) -> dict[str, Call | Replay]:
    torch.set_num_threads(1)
    torch._inductor.config.compile_threads = 1
    runner, device_ids = Call if module.first.is_cpu else Replay, ids.to(module.first.device)
    with (folder / "device.lock").open("w") as file:
        lock = DeviceLock(file)
        models: dict[str, Model] = {"plain": module, "compiled": compiled(module, lock, COMPILE_SECONDS)}
        modes: dict[str, Call | Replay] = {name: runner(model, ids, device_ids) for name, model in models.items()}
        modes["compiled"].round_trip()
        lock.finish()
    return modes


def copy_rate(device: str) -> float:
    """The bytes read and written in a microsecond."""
    source, target = (torch.ones(COPY_BYTES, dtype=torch.uint8, device=device) for _ in range(2))

    def copy_often() -> object:
        return [target.copy_(source) for _ in range(20)][-1][0].item()

    return float(20 * 2 * COPY_BYTES / latency(copy_often)["p50_us"])


@torch.no_grad()
def torch_token(case: Decoding, model: Path, spec: str, seed: int, parent: Connection) -> None:
    """Says when it has compiled. When the parent asks, it times a token from the host to logits there."""
    # This makes Inductor write its own matrix-vector kernels, which are faster than the library's.
    torch._inductor.config.coordinate_descent_tuning = True
    module = Decoder(model, case.sizes, device := torch_device(spec), torch.half, case.cached)
    modes = both_modes(module, torch.tensor(case.text(seed)[None, :1]), model.parents[1])
    parent.send({})
    parent.recv()
    times = {name: latency(mode.round_trip)["p50_us"] for name, mode in modes.items()}
    parent.send({"p50_us": times, "copy_bytes_per_us": copy_rate(device)})


@torch.no_grad()
def torch_prompt(case: Decoding, model: Path, spec: str, seed: int, parent: Connection) -> None:
    """The same for a prompt whose tokens and logits are on the device."""
    module = Decoder(model, case.sizes, torch_device(spec), torch.half)
    modes = both_modes(module, torch.tensor(case.text(seed)).repeat(case.prompt)[None, : case.prompt], model.parents[1])
    parent.send({})
    parent.recv()
    parent.send({"p50_us": {name: latency(mode.on_device)["p50_us"] for name, mode in modes.items()}})
