"""The benchmark's models, and the sizes at which they run."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    precision: str
    """fp16, tf32 or fp32; or int8 (static, QDQ) or dyn8 (dynamic), as ONNX Runtime's quantiser writes them."""
    batch: int
    extent: int
    """The number of tokens or frames, an image's side, or the number of new audio samples."""

    @property
    def runs(self) -> int:
        """How many replays are timed."""
        return 500 if self in MAIN + OTHER_SIZES else 100

    def of_extent(self, extent: int) -> "Case":
        return Case(f"{self.name}_{extent}", self.model, self.precision, self.batch, extent)

    def of_batch(self, batch: int) -> "Case":
        return Case(f"{self.name}_b{batch}", self.model, self.precision, batch, self.extent)

    def of_precision(self, precision: str) -> "Case":
        return replace(self, name=f"{self.name}_{precision}", precision=precision)


MINILM = Case("minilm", "minilm", "fp16", 1, 128)
BERT = Case("bert", "bert", "fp16", 1, 128)
RESNET = Case("resnet50", "resnet50", "fp16", 1, 224)
MOBILENET = Case("mobilenet", "mobilenet", "fp16", 1, 224)
RANKER = Case("ranker", "ranker", "tf32", 64, 0)
AMP = Case("amp", "amp", "tf32", 1, 128)

MAIN = [MINILM, BERT, RESNET, MOBILENET, RANKER, AMP]
OTHER_SIZES = [
    *(case.of_extent(tokens) for case in (MINILM, BERT) for tokens in (77, 384)),
    *(case.of_extent(160) for case in (RESNET, MOBILENET)),
    *(case.of_batch(4) for case in MAIN),
]
BATCHES = [BERT.of_batch(32), RESNET.of_batch(32)]

VIT = Case("vit_base", "vit_base", "fp16", 1, 224)
UNET = Case("unet_512", "unet", "fp16", 1, 512)
WHISPER = Case("whisper_encoder", "whisper_encoder", "fp16", 1, 3000)
HIFIGAN = Case("hifigan", "hifigan", "fp16", 1, 256)
LSTM = Case("lstm_512", "lstm", "fp16", 1, 200)

WIDE = [
    VIT,
    *(Case(name, name, "fp16", 1, 224) for name in ("swin_tiny", "efficientnet_b0", "resnext50")),
    Case("cspdarknet_640", "cspdarknet", "fp16", 1, 640),
    Case("deeplabv3", "deeplabv3", "fp16", 1, 512),
    UNET,
    Case("vae_decoder", "vae_decoder", "fp16", 1, 32),
    Case("esrgan", "esrgan", "fp16", 1, 192),
    Case("gpt2_1024", "gpt2", "fp16", 1, 1024),
    Case("llama_2048", "llama", "fp16", 1, 2048),
    Case("t5_encoder", "t5_encoder", "fp16", 1, 256),
    WHISPER,
    Case("conformer", "conformer", "fp16", 1, 250),
    HIFIGAN,
    LSTM,
]
FLOAT32 = [case.of_precision("fp32") for case in (BERT, RESNET, WHISPER, UNET, VIT, HIFIGAN, LSTM)]
TF32 = [case.of_precision("tf32") for case in (BERT, RESNET, WHISPER, UNET)]
INT8 = [RESNET.of_precision("int8"), BERT.of_precision("dyn8")]

# In the order in which they are timed.
GROUPS = {
    "wide": WIDE,
    "float32": FLOAT32,
    "tf32": TF32,
    "int8": INT8,
    "main": MAIN,
    "batches": BATCHES,
    "sizes": OTHER_SIZES,
}
