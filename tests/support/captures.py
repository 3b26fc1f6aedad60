"""Makes .nam captures with random weights, and computes in float64 what they give."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.onnx_cases import Array

Config = dict[str, Any]
FILMS = [f"{name}_film" for name in ("conv_pre", "conv_post", "input_mixin_pre", "input_mixin_post")]
FILMS += [f"{name}_film" for name in ("activation_pre", "activation_post", "layer1x1_post", "head1x1_post")]


def layer_array(inputs: int, channels: int, outputs: int, dilations: list[int], **more: Any) -> Config:
    sizes = {"input_size": inputs, "condition_size": 1, "channels": channels, "head_size": outputs, "kernel_size": 3}
    return sizes | {"dilations": dilations, "activation": "Tanh", "gated": False, "head_bias": outputs == 1} | more


def model(architecture: str, **config: Any) -> Config:
    return {"version": "0.7.0", "architecture": architecture, "config": config, "sample_rate": 48000}


def wavenet(*arrays: Config, **more: Any) -> Config:
    return model("WaveNet", **({"layers": arrays, "head": None, "head_scale": 0.5} | more))


def lstm(size: int, layers: int) -> Config:
    return model("LSTM", input_size=1, hidden_size=size, num_layers=layers)


def standard() -> Config:
    """The trainer's standard WaveNet: 13,802 weights, and 4,092 samples of history."""
    dilations = [1 << i for i in range(10)]
    return wavenet(layer_array(1, 16, 8, dilations), layer_array(16, 8, 1, dilations))


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def activate(x: Array, given: str | Config) -> Array:
    spec: Config = {"type": given} if isinstance(given, str) else given
    slope = np.reshape(spec.get("negative_slopes") or spec.get("negative_slope", 0.01), (-1, 1))
    inside, size = np.clip(x, spec.get("min_val", -1), spec.get("max_val", 1)), np.abs(x)
    above = 2.45550750702956 * (1 + size) + (0.893229853513558 + 0.821226666969744 * size) * x**2
    below = 2.44506634652299 + (2.44506634652299 + x**2) * np.abs(x + 0.814642734961073 * x * size)
    outside = np.where(x < inside, spec.get("min_slope", 0.01), spec.get("max_slope", 0.01))
    results = {
        "Tanh": np.tanh(x),
        "Fasttanh": x * above / below,
        "Hardtanh": inside,
        "LeakyHardtanh": inside + (x - inside) * outside,
        "ReLU": np.maximum(x, 0),
        "LeakyReLU": np.where(x > 0, x, slope * x),
        "PReLU": np.where(x > 0, x, slope * x),
        "Sigmoid": sigmoid(x),
        "SiLU": x * sigmoid(x),
        "Hardswish": x * np.clip(x + 3, 0, 6) / 6,
        "Softsign": x / (1 + size),
    }
    return np.asarray(results[spec["type"]])


class Player:
    """Plays a model on [channels, frames]. It draws each weight when it comes to it, and adds it to the model."""

    def __init__(self, capture: Config, generator: np.random.Generator) -> None:
        self.config, self.generator = capture["config"], generator
        self.is_lstm = capture["architecture"] == "LSTM"
        self.weights: list[float] = []
        capture["weights"] = self.weights

    def draw(self, *shape: int, size: float = 0.2) -> Array:
        values = self.generator.uniform(-size, size, shape).astype(np.float32)
        self.weights += values.ravel().tolist()
        return values.astype(np.float64)

    def conv(self, inputs: int, outputs: int, shape: tuple[int, int, int] = (1, 1, 1), bias: bool = True) -> Any:
        taps, dilation, groups = shape
        w = self.draw(groups, outputs // groups, inputs // groups, taps, size=1.5 / (inputs // groups * taps) ** 0.5)
        b = self.draw(outputs, 1) if bias else 0

        def apply(x: Array) -> Any:
            padded = np.pad(x, ((0, 0), ((taps - 1) * dilation, 0))).reshape(groups, inputs // groups, -1)
            y = sum(w[..., k] @ padded[..., k * dilation :][..., : x.shape[1]] for k in range(taps))
            return np.reshape(y, (outputs, -1)) + b

        return apply

    def film(self, spec: Config | None, channels: int, condition: Array) -> Any:
        if not spec:
            return lambda x: x
        both = self.conv(len(condition), channels * (1 + spec["shift"]), (1, 1, spec["groups"]))(condition)
        return lambda x: x * both[:channels] + (both[channels:] if spec["shift"] else 0)

    def layer(self, array: Config, index: int, x: Array, condition: Array) -> tuple[Array, Array]:
        def own(key: str, fallback: Any = None) -> Any:
            value = array.get(key, fallback)
            return value[index] if isinstance(value, list) else value

        gating = own("gating_mode", "gated" if array["gated"] else "none")
        narrow = array.get("bottleneck", len(x))
        wide = narrow * (1 + (gating != "none"))
        taps = own("kernel_sizes") or own("kernel_size")
        conv = self.conv(len(x), wide, (taps, own("dilations"), own("groups_input", 1)))
        mixin = self.conv(len(condition), wide, (1, 1, own("groups_input_mixin", 1)), bias=False)
        onward, aside = own("layer1x1", {"active": True, "groups": 1}), own("head1x1")
        to_next = self.conv(narrow, len(x), (1, 1, onward["groups"])) if onward["active"] else np.zeros_like
        to_head = self.conv(narrow, aside["out_channels"], (1, 1, aside["groups"])) if aside else np.copy
        sizes = [len(x), wide, len(condition), wide, wide, narrow, len(x), aside and aside["out_channels"]]
        f = [self.film(array.get(key), size, condition) for key, size in zip(FILMS, sizes, strict=True)]

        z = f[4](f[1](conv(f[0](x))) + f[3](mixin(f[2](condition))))
        y = activate(z[:narrow], own("activation"))
        if gating != "none":
            share = activate(z[narrow:], own("secondary_activation", "Sigmoid"))
            y = y * share + (gating == "blended") * (1 - share) * z[:narrow]
        y = f[5](y)
        return x + (f[6](to_next(y)) if gating == "blended" else to_next(y)), f[7](to_head(y))

    def wavenet(self, x: Array) -> Array:
        inner = self.config.get("condition_dsp")
        condition = Player(inner, self.generator).play(x) if inner else x
        y: Any = 0
        for array in self.config["layers"]:
            x = self.conv(len(x), array["channels"], bias=False)(x)
            for index in range(len(array["dilations"])):
                x, skip = self.layer(array, index, x, condition)
                y = y + skip
            head = array.get("head", {"out_channels": array["head_size"], "kernel_size": 1, "bias": array["head_bias"]})
            shape = (head["kernel_size"], head.get("head_dilation", 1), 1)
            y = self.conv(len(y), head["out_channels"], shape, head["bias"])(y)
        y = y * self.config["head_scale"]
        if head := self.config["head"]:
            for index, taps in enumerate(head["kernel_sizes"], 1):
                outputs = head["out_channels" if index == len(head["kernel_sizes"]) else "channels"]
                y = self.conv(len(y), outputs, (taps, 1, 1))(activate(y, head["activation"]))
        self.weights.append(self.config["head_scale"])
        return np.asarray(y)

    def lstm(self, x: Array) -> Array:
        size = self.config["hidden_size"]
        for _ in range(self.config["num_layers"]):
            w, b = self.draw(4 * size, len(x) + size, size=2 / size**0.5), self.draw(4 * size)
            hidden, cell = self.draw(2, size)
            results = []
            for sample in x.T:
                i, f, g, o = (w @ np.concatenate([sample, hidden]) + b).reshape(4, size)
                cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
                hidden = sigmoid(o) * np.tanh(cell)
                results.append(hidden)
            x = np.transpose(results)
        return np.asarray(self.conv(size, 1)(x))

    def play(self, x: Array) -> Array:
        return self.lstm(x) if self.is_lstm else self.wavenet(x)


def save_capture(path: str | Path, capture: Config, x: Array, silence: int = 500) -> Array:
    """Gives the capture weights and saves it. Returns its result for each channel of `x`, after that much silence."""
    padded = np.pad(np.asarray(x, np.float64), ((0, 0), (silence, 0)))
    results = [Player(capture, np.random.default_rng(0)).play(channel[None])[0, silence:] for channel in padded]
    Path(path).write_text(json.dumps(capture))
    return np.stack(results)
