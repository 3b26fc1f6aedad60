"""Writes three cases in ONNX's test-data layout, with ONNX Runtime's results: piper, whisper_encoder and kokoro.

The Piper voice is fetched, and says two sentences with its noise set to zero. The encoder is the file that
whisper_export.py wrote, and hears the voice's second sentence. Kokoro's quantised file is fetched, and says one word.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from tests.support.onnx_cases import Array, DataSet, write_case
from tests.support.onnx_graph import run_onnxruntime

VOICES = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "Good morning." and "The ferry leaves at seven.", in the phonemes that the voice reads.
SENTENCES = ["ɡˈʊd mˈɔːɹnɪŋ.", "ðə fˈɛɹi lˈiːvz æt sˈɛvən."]  # noqa: RUF001
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"

# Whisper's features: 30 seconds, in frames of 25 ms that start every 10 ms.
BANDS, FRAMES, FRAME_SECONDS, HOP_SECONDS, TOP_HERTZ = 80, 3000, 0.025, 0.01, 8000


def voice_inputs(sentence: str, ids_of: dict[str, list[int]]) -> dict[str, Array]:
    """A blank follows the start mark and each phoneme."""
    symbols = "".join(f"{symbol}_" for symbol in f"^{sentence}") + "$"
    ids = [number for symbol in symbols for number in ids_of[symbol]]
    noise, length, duration_noise = 0, 1, 0
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([noise, length, duration_noise], np.float32),
    }


def log_mel(sound: Array, rate: int) -> Array:
    """Close to Whisper's own features, so that the encoder's values have their usual range."""
    width, hop = round(FRAME_SECONDS * rate), round(HOP_SECONDS * rate)
    padded = np.pad(sound, (0, FRAMES * hop + width - sound.size))
    frames = np.lib.stride_tricks.sliding_window_view(padded, width)[::hop][:FRAMES]
    power = np.abs(np.fft.rfft(frames * np.hanning(width))) ** 2
    hertz = np.fft.rfftfreq(width, 1 / rate)
    edges = 700 * np.expm1(np.linspace(0, np.log1p(TOP_HERTZ / 700), BANDS + 2))
    peaks = 2 / (edges[2:] - edges[:-2])
    filters = np.array([np.interp(hertz, edges[band : band + 3], [0, peak, 0]) for band, peak in enumerate(peaks)])
    levels = np.log10(np.maximum(filters @ power.T, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8)[None] + 4) / 4, np.float32)


def write_kokoro(folder: Path) -> None:
    model = onnx.load(hf_hub_download(KOKORO, "onnx/model_quantized.onnx"))
    inputs: dict[str, Array] = {
        "input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 4, 0]], np.int64),  # "Hello."
        "style": np.zeros((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }
    write_case(folder, model, [DataSet(inputs, run_onnxruntime(model, inputs))])


def write_cases(folder: Path, encoder_path: Path) -> None:
    voice = onnx.load(hf_hub_download(VOICES, VOICE))
    settings = json.loads(Path(hf_hub_download(VOICES, f"{VOICE}.json")).read_text(encoding="utf-8"))
    texts = [voice_inputs(sentence, settings["phoneme_id_map"]) for sentence in SENTENCES]
    spoken = [DataSet(inputs, run_onnxruntime(voice, inputs)) for inputs in texts]
    write_case(folder / "piper", voice, spoken, rtol=1e-3, atol=1e-3)

    encoder = onnx.load(encoder_path)
    inputs = {"input_features": log_mel(spoken[-1].outputs["output"].ravel(), settings["audio"]["sample_rate"])}
    heard = DataSet(inputs, run_onnxruntime(encoder, inputs))
    write_case(folder / "whisper_encoder", encoder, [heard], rtol=1e-3, atol=1e-3)
    write_kokoro(folder / "kokoro")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("encoder", type=Path)
    arguments = parser.parse_args()
    write_cases(arguments.folder, arguments.encoder)
