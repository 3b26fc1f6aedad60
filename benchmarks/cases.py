"""The benchmark's models, and the sizes at which they run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    precision: str
    """fp16 or tf32."""
    batch: int
    extent: int
    """The number of tokens, an image's side, or the number of new audio samples."""

    @property
    def runs(self) -> int:
        """How many replays are timed."""
        return 100 if self in BATCHES else 500

    def of_extent(self, extent: int) -> "Case":
        return Case(f"{self.name}_{extent}", self.model, self.precision, self.batch, extent)

    def of_batch(self, batch: int) -> "Case":
        return Case(f"{self.name}_b{batch}", self.model, self.precision, batch, self.extent)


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
