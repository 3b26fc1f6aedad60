"""The benchmark models in PyTorch, with seeded random weights."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from transformers import BertConfig, BertModel

from benchmarks import wide_models
from benchmarks.cases import Case

VOCABULARY = 30_000
TABLES, TABLE_ROWS, TABLE_WIDTH = 26, 100_000, 16
DILATIONS = [2 ** (layer % 10) for layer in range(20)]
CLASSES = 1000
# As in a trained network, a branch adds little to its shortcut. At full strength rounding errors grow with each block.
BRANCH_GAIN = 0.3


class SentenceEncoder(nn.Module):
    """BERT without a mask, and the mean of its last states."""

    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": 4 * width}
        self.encoder = BertModel(BertConfig(num_attention_heads=12, **sizes), add_pooling_layer=False)
        # With the default weights every token attends equally to all, which would hide a fault in the scores.
        for layer in self.encoder.encoder.layer:
            for projection in (layer.attention.self.query, layer.attention.self.key):
                nn.init.normal_(projection.weight, std=1.5 / width**0.5)

    def forward(self, ids: Tensor) -> Tensor:
        return self.encoder(input_ids=ids).last_hidden_state.mean(dim=1)


class Residual(nn.Module):
    def __init__(self, branch: nn.Sequential, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut
        nn.init.constant_(branch[-1].weight, BRANCH_GAIN)

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.shortcut(x)


def convolution(inputs: int, outputs: int, window: int = 1, stride: int = 1, groups: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, window, stride, window // 2, groups=groups, bias=False), nn.BatchNorm2d(outputs)]


def classifier(width: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, CLASSES)]


def resnet50() -> nn.Module:
    """Version 1.5, which strides in the 3x3 convolution."""
    layers = [*convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    width = 64
    for narrow, blocks, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(blocks):
            stride, wide = 1 if block else first_stride, 4 * narrow
            branch = [*convolution(width, narrow), nn.ReLU(), *convolution(narrow, narrow, 3, stride), nn.ReLU()]
            shortcut = nn.Identity() if block else nn.Sequential(*convolution(width, wide, 1, stride))
            layers += [Residual(nn.Sequential(*branch, *convolution(narrow, wide)), shortcut), nn.ReLU()]
            width = wide
    return nn.Sequential(*layers, *classifier(width))


def mobilenet_v2() -> nn.Module:
    layers = [*convolution(3, 32, 3, 2), nn.ReLU6(), *convolution(32, 32, 3, groups=32), nn.ReLU6()]
    layers += convolution(32, width := 16)
    for narrow, blocks, first_stride in [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]:
        for block in range(blocks):
            stride, wide = 1 if block else first_stride, 6 * width
            widened = [*convolution(width, wide), nn.ReLU6(), *convolution(wide, wide, 3, stride, wide), nn.ReLU6()]
            branch = nn.Sequential(*widened, *convolution(wide, narrow))
            layers.append(Residual(branch, nn.Identity()) if block else branch)
            width = narrow
    return nn.Sequential(*layers, *convolution(width, 1280), nn.ReLU6(), *classifier(1280))


class Ranker(nn.Module):
    """A click-through model: embedding tables, three cross layers and a perceptron."""

    def __init__(self) -> None:
        super().__init__()
        width = TABLES * TABLE_WIDTH
        self.tables = nn.ModuleList(nn.Embedding(TABLE_ROWS, TABLE_WIDTH) for _ in range(TABLES))
        self.crosses = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.head = nn.Sequential(nn.Linear(width, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 1))
        nn.init.normal_(self.head[-1].weight, std=0.3)  # By default every score is close to a half.

    def forward(self, ids: Tensor) -> Tensor:
        features = torch.cat([table(ids[:, column]) for column, table in enumerate(self.tables)], dim=1)
        crossed = features
        for cross in self.crosses:
            crossed = features * cross(crossed) + crossed
        return self.head(crossed).sigmoid()


class Amplifier(nn.Module):
    """Gated dilated convolutions of 16 channels. The input begins with the history that they need."""

    def __init__(self) -> None:
        super().__init__()
        self.widen = nn.Conv1d(1, 16, 1)
        self.filters = nn.ModuleList(nn.Conv1d(16, 32, 3, dilation=dilation) for dilation in DILATIONS)
        self.mixers = nn.ModuleList(nn.Conv1d(16, 16, 1) for _ in DILATIONS)
        self.narrow = nn.Conv1d(16, 1, 1)

    def forward(self, samples: Tensor) -> Tensor:
        state = self.widen(samples)
        for dilation, filter_, mixer in zip(DILATIONS, self.filters, self.mixers, strict=True):
            signal, gate = filter_(state).chunk(2, dim=1)
            state = state[..., 2 * dilation :] + mixer(signal.tanh() * gate.sigmoid())
        return self.narrow(state)


ARCHITECTURES: dict[str, Callable[[], nn.Module]] = {
    "minilm": lambda: SentenceEncoder(6, 384),
    "bert": lambda: SentenceEncoder(12, 768),
    "resnet50": resnet50,
    "mobilenet": mobilenet_v2,
    "ranker": Ranker,
    "amp": Amplifier,
    **wide_models.ARCHITECTURES,
}
IMAGE_CHANNELS = {"unet": 1, "vae_decoder": 4}
FRAME_WIDTHS = {"conformer": 256, "hifigan": 80, "lstm": 160}


def float_input_shape(case: Case) -> tuple[int, ...]:
    if case.model == "amp":
        return case.batch, 1, 2 * sum(DILATIONS) + case.extent
    if case.model == "whisper_encoder":
        return case.batch, 80, case.extent
    if case.model in FRAME_WIDTHS:
        return case.batch, case.extent, FRAME_WIDTHS[case.model]
    return case.batch, IMAGE_CHANNELS.get(case.model, 3), case.extent, case.extent


def random_input(case: Case, seed: int) -> Tensor:
    """A random input. Floats are in the case's precision."""
    torch.manual_seed(seed)
    match case.model:
        case "minilm" | "bert" | "gpt2" | "llama" | "t5_encoder":
            return torch.randint(VOCABULARY, (case.batch, case.extent))
        case "ranker":
            return torch.randint(TABLE_ROWS, (case.batch, TABLES))
        case _:
            return torch.randn(float_input_shape(case)).to(torch.half if case.precision == "fp16" else torch.float)


@torch.no_grad()
def randomise(module: nn.Module) -> None:
    """The default biases of 0 and scales of 1 would hide a kernel that ignores them."""
    for layer in module.modules():
        own = dict(layer.named_parameters(recurse=False))
        biases = [weight for name, weight in own.items() if name.endswith("bias")]
        # By name, since libraries have norms of their own.
        if "Norm" in type(layer).__name__ and "weight" in own:
            scale = own["weight"]
            scale[scale == 0] = BRANCH_GAIN  # Some libraries start residual branches at zero.
            for bias in biases:
                bias.normal_(0, 0.2).mul_(scale)
            scale.mul_(torch.empty_like(scale).uniform_(0.7, 1.3))
        else:
            for bias in biases:
                bias.normal_(0, 0.05)


@torch.no_grad()
def calibrate(module: nn.Module, case: Case, device: str) -> None:
    """Gives BatchNorm the statistics of its inputs. Without them, mobilenet's activations vanish in float16."""
    norms = [layer for layer in module.modules() if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        module(torch.randn(float_input_shape(case.of_batch(4))).to(device))
    module.eval()


def build(case: Case, device: str) -> nn.Module:
    """Builds the model in float32, with the same weights every time."""
    torch.manual_seed(0)
    module = ARCHITECTURES[case.model]().eval()
    randomise(module)
    calibrate(module.to(device), case, device)
    return module.requires_grad_(False)


def in_precision(module: nn.Module, case: Case) -> nn.Module:
    return module.half() if case.precision == "fp16" else module
