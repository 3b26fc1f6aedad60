"""The architectures of the group `wide`. Each imports its own library, since most of those take seconds to load."""

import importlib
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional


class OneOutput(nn.Module):
    """Calls a library's model with fixed keyword arguments, and returns one entry of its result."""

    def __init__(self, model: nn.Module, entry: int | str = 0, **arguments: Any) -> None:
        super().__init__()
        self.model, self.entry, self.arguments = model, entry, arguments

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x, **self.arguments)[self.entry]


def from_timm(name: str) -> nn.Module:
    return importlib.import_module("timm").create_model(name)


def deeplabv3() -> nn.Module:
    segmentation = importlib.import_module("torchvision.models.segmentation")
    model = segmentation.deeplabv3_resnet50(weights=None, weights_backbone=None, num_classes=2)
    # As timm's ResNets do. models.randomise then gives these branches a small gain.
    for name, weight in model.named_parameters():
        if name.endswith("bn3.weight"):
            nn.init.zeros_(weight)
    return OneOutput(model, "out")


def prefill(model: nn.Module) -> nn.Module:
    """A language model's pass over a prompt, to the logits of the next token."""
    return OneOutput(model, use_cache=False, logits_to_keep=1)


def llama() -> nn.Module:
    """Four layers of Llama 3.2 1B's shape."""
    config = transformers.LlamaConfig(
        hidden_size=2048, intermediate_size=8192, num_hidden_layers=4, num_attention_heads=32, num_key_value_heads=8
    )
    return prefill(transformers.LlamaForCausalLM(config))


def whisper_encoder() -> nn.Module:
    """The size of Whisper base."""
    encoder = {"encoder_layers": 6, "encoder_attention_heads": 8, "encoder_ffn_dim": 2048}
    config = transformers.WhisperConfig(d_model=512, decoder_layers=1, decoder_attention_heads=8, **encoder)
    return OneOutput(transformers.WhisperModel(config).encoder)


def hifigan() -> nn.Module:
    model = transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig())
    # With the library's small weights the signal vanishes in float16.
    for layer in model.modules():
        if isinstance(layer, nn.Conv1d | nn.ConvTranspose1d):
            layer.reset_parameters()
    return model


class Conformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layer = importlib.import_module("torchaudio.models.conformer").ConformerLayer
        self.layers = nn.ModuleList(layer(256, 1024, 4, 31) for _ in range(8))

    def forward(self, frames: Tensor) -> Tensor:
        state = frames.transpose(0, 1)
        for layer in self.layers:
            state = layer(state, key_padding_mask=None)
        return state


def convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class UNet(nn.Module):
    WIDTHS = (32, 64, 128, 256, 512)

    def __init__(self) -> None:
        super().__init__()
        rising = self.WIDTHS[-2::-1]
        self.encoders = nn.ModuleList(self.block(*widths) for widths in pairwise((1, *self.WIDTHS)))
        self.upsamplers = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in rising)
        self.decoders = nn.ModuleList(self.block(2 * width, width) for width in rising)
        self.head = nn.Conv2d(self.WIDTHS[0], 2, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        first = [convolution(inputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU()]
        return nn.Sequential(*first, convolution(outputs, outputs), nn.BatchNorm2d(outputs), nn.ReLU())

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.encoders[0](image)]
        for encoder in self.encoders[1:]:
            skips.append(encoder(functional.max_pool2d(skips[-1], 2)))
        state = skips.pop()
        for upsampler, decoder in zip(self.upsamplers, self.decoders, strict=True):
            state = decoder(torch.cat([skips.pop(), upsampler(state)], dim=1))
        return self.head(state)


def normalised_convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.GroupNorm(32, inputs), nn.SiLU(), convolution(inputs, outputs)]


class VaeBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*normalised_convolution(width, width), *normalised_convolution(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def vae_decoder() -> nn.Module:
    """The image decoder of a latent diffusion model, without its attention block."""
    layers = [convolution(4, 512)]
    for width, narrow in pairwise((512, 512, 256, 128)):
        layers += [VaeBlock(width), VaeBlock(width), nn.Upsample(scale_factor=2), convolution(width, narrow)]
    return nn.Sequential(*layers, VaeBlock(128), *normalised_convolution(128, 3))


class DenseBlock(nn.Module):
    """Each convolution reads the block's input and the results of all earlier ones."""

    WIDTH, GROWTH, GROWING_LAYERS = 64, 32, 4

    def __init__(self) -> None:
        super().__init__()
        *widths, widest = (self.WIDTH + self.GROWTH * layer for layer in range(self.GROWING_LAYERS + 1))
        self.growing = nn.ModuleList(convolution(width, self.GROWTH) for width in widths)
        self.last = convolution(widest, self.WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        features = [x]
        for layer in self.growing:
            features.append(functional.leaky_relu(layer(torch.cat(features, dim=1)), 0.2))
        return x + 0.2 * self.last(torch.cat(features, dim=1))


def esrgan() -> nn.Module:
    blocks = [DenseBlock() for _ in range(9)]
    width = DenseBlock.WIDTH
    return nn.Sequential(convolution(3, width), *blocks, convolution(width, 12), nn.PixelShuffle(2))


ARCHITECTURES: dict[str, Callable[[], nn.Module]] = {
    "vit_base": partial(from_timm, "vit_base_patch16_224"),
    "swin_tiny": partial(from_timm, "swin_tiny_patch4_window7_224"),
    "efficientnet_b0": partial(from_timm, "efficientnet_b0"),
    "resnext50": partial(from_timm, "resnext50_32x4d"),
    "cspdarknet": partial(from_timm, "cspdarknet53"),
    "deeplabv3": deeplabv3,
    "unet": UNet,
    "vae_decoder": vae_decoder,
    "esrgan": esrgan,
    "gpt2": lambda: prefill(transformers.GPT2LMHeadModel(transformers.GPT2Config())),
    "llama": llama,
    "t5_encoder": lambda: OneOutput(transformers.T5EncoderModel(transformers.T5Config())),
    "whisper_encoder": whisper_encoder,
    "conformer": Conformer,
    "hifigan": hifigan,
    "lstm": lambda: OneOutput(nn.LSTM(160, 512, num_layers=2, batch_first=True, bidirectional=True)),
}
