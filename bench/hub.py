"""Pretrained models from huggingface.co as ONNX files, each with a real input.

A maker fills one folder, with `model.onnx` or with `encoder.onnx` and `decoder.onnx`, and gives
the inputs. A decoder takes `ids` and `past0`, `past1`..., and gives `logits` and `present0`...
The photograph is scikit-image's "coffee", by Rachel Michetti, under CC0.
"""

import functools
import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import scipy.signal
import skimage.data
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.quantization.onnx_model import ONNXModel
from store import REPOSITORIES, folder_of
from torch import Tensor, nn

logging.disable(logging.INFO)  # importing the quantizer makes every library talk

Feeds = dict[str, np.ndarray]
Axes = dict[int, str]

PROMPT = "The first compiler was written in 1952, and since then"
ENGLISH = "translate English to German: The old bridge was closed, so we crossed the river by boat."
SENTENCES = [
    "A man is slicing bread in the kitchen.",
    "Someone cuts a loaf with a long knife.",
    "The stock market fell sharply on Tuesday morning, for the third day in a row.",
]
# "The quick brown fox jumps over the lazy dog, and then it runs into the forest.", as eSpeak
# spells it for this voice.
PHONEMES = (
    "ðə kwˈɪk bɹˈaʊn fˈɒks dʒˈʌmps ˌəʊvə ðə lˈeɪzi dˈɒɡ, "  # noqa: RUF001
    "and ðˈɛn ɪt ɹˈʌnz ˌɪntʊ ðə fˈɒɹɪst."  # noqa: RUF001
)
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


class Wrapper(nn.Module):
    """A function of a model and some tensors, as a module."""

    def __init__(self, model: nn.Module, fn: Callable[..., Sequence[Tensor]]) -> None:
        super().__init__()
        self.model, self.fn = model, fn

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        return tuple(self.fn(self.model, *tensors))


def export(
    module: Wrapper, path: Path, inputs: dict[str, tuple[Tensor, Axes]], outputs: list[str]
) -> None:
    """Each input is an example, with the names of its symbolic axes."""
    examples, axes = map(list, zip(*inputs.values(), strict=True))
    with torch.no_grad():
        torch.onnx.export(
            module.eval(),
            (examples,),
            path,
            input_names=[*inputs],
            output_names=outputs,
            dynamic_shapes=(axes,),
            verbose=False,
        )


def tokens(name: str, text: str | list[str]) -> Feeds:
    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORIES[name])
    return dict(tokenizer(text, padding=isinstance(text, list), return_tensors="np"))


# ---- Decoders ----


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(count)]


def cache_of(tensors: Sequence[Tensor]) -> Any:
    return transformers.DynamicCache(zip(tensors[::2], tensors[1::2], strict=True))


def tensors_of(cache: Any) -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def export_decoder(module: Wrapper, path: Path, layers: int, heads: int, crosses: bool) -> None:
    """All of these models have heads of 64."""
    inputs = {"ids": (torch.ones(2, 3, dtype=torch.int64), {0: "batch", 1: "length"})}
    for prefix, positions in [("past", 5), ("cross", 7)][: 1 + crosses]:
        for name in numbered(prefix, 2 * layers):
            inputs[name] = torch.randn(2, heads, positions, 64), {0: "batch", 2: prefix}
    export(module, path, inputs, ["logits", *numbered("present", 2 * layers)])


def gpt2(folder: Path) -> Feeds:
    def step(model: Any, ids: Tensor, *past: Tensor) -> list[Tensor]:
        cache = cache_of(past)
        hidden = model.transformer(ids, past_key_values=cache, use_cache=True)[0]
        return [hidden[:, -1:] @ model.head, *tensors_of(cache)]

    model = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORIES["gpt2"])
    # The output layer gets weights of its own, since the quantizer leaves shared ones alone.
    model.register_buffer("head", model.lm_head.weight.detach().T.contiguous())
    config = model.config
    export_decoder(
        Wrapper(model, step), folder / "decoder.onnx", config.n_layer, config.n_head, crosses=False
    )
    return {"ids": tokens("gpt2", PROMPT)["input_ids"]}


def quantized_gpt2(folder: Path, bits: int) -> Feeds:
    """ONNX Runtime is at its fastest if it may round the activations to 8 bits too. So it is
    timed on a second file, which differs only in saying that it may."""
    source = folder_of("gpt2")
    model = ONNXModel(onnx.load(source / "decoder.onnx"))
    model.replace_gemm_with_matmul()
    quantizer = MatMulNBitsQuantizer(model.model, bits=bits, block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(folder / "decoder.onnx"), use_external_data_format=True)
    fast = onnx.load(folder / "decoder.onnx", load_external_data=False)
    for node in fast.graph.node:
        if node.op_type == "MatMulNBits":
            node.attribute.append(onnx.helper.make_attribute("accuracy_level", 4))
    onnx.save(fast, folder / "decoder.fast.onnx")
    return dict(np.load(source / "inputs.npz"))


def export_pair(
    model: Any,
    folder: Path,
    source: tuple[Tensor, Axes],
    projections: list[nn.Module],
    heads: int,
) -> None:
    """The encoder gives the keys and values that the decoder attends to, as `cross0`..."""

    def encode(model: Any, x: Tensor) -> list[Tensor]:
        hidden = model.get_encoder()(x)[0]
        return [each(hidden).unflatten(2, (heads, -1)).transpose(1, 2) for each in projections]

    def step(model: Any, ids: Tensor, *caches: Tensor) -> list[Tensor]:
        past, cross = cache_of(caches[: len(projections)]), cache_of(caches[len(projections) :])
        logits = model(
            encoder_outputs=(caches[-1].transpose(1, 2).flatten(2),),  # only its shape is used
            decoder_input_ids=ids,
            past_key_values=transformers.EncoderDecoderCache(past, cross),
            use_cache=True,
        )[0]
        return [logits, *tensors_of(past)]

    crosses = numbered("cross", len(projections))
    export_decoder(Wrapper(model, step), folder / "decoder.onnx", len(crosses) // 2, heads, True)
    export(Wrapper(model, encode), folder / "encoder.onnx", {"source": source}, crosses)


def t5(folder: Path) -> Feeds:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(REPOSITORIES["t5"])
    crossings = [block.layer[1].EncDecAttention for block in model.decoder.block]
    projections = [each for attention in crossings for each in (attention.k, attention.v)]
    source = torch.ones(2, 7, dtype=torch.int64), {0: "batch", 1: "length"}
    export_pair(model, folder, source, projections, model.config.num_heads)
    start = np.array([[model.config.decoder_start_token_id]])
    return {"source": tokens("t5", ENGLISH)["input_ids"], "ids": start}


def whisper(folder: Path) -> Feeds:
    """It hears what the Piper voice says on ONNX Runtime."""
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(REPOSITORIES["whisper"])
    crossings = [layer.encoder_attn for layer in model.get_decoder().layers]
    projections = [each for attention in crossings for each in (attention.k_proj, attention.v_proj)]
    source = torch.randn(2, 80, 3000), {0: "batch"}
    export_pair(model, folder, source, projections, model.config.decoder_attention_heads)

    voice = folder_of("piper")
    session = onnxruntime.InferenceSession(voice / "model.onnx")
    sound = session.run(None, dict(np.load(voice / "inputs.npz")))[0].ravel()
    processor = transformers.AutoProcessor.from_pretrained(REPOSITORIES["whisper"])
    heard = processor(scipy.signal.resample_poly(sound, 16000, 22050), sampling_rate=16000)
    start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    return {
        "source": np.asarray(heard["input_features"], np.float32),
        "ids": np.array([processor.tokenizer.convert_tokens_to_ids(start)]),
    }


# ---- Models that run once ----


def vision(folder: Path, name: str, kind: Any, outputs: list[str], axes: Axes) -> Feeds:
    def look(model: Any, pixels: Tensor) -> list[Tensor]:
        results = model(pixels)
        return [results[output] for output in outputs]

    processor = transformers.AutoImageProcessor.from_pretrained(REPOSITORIES[name])
    pixels = processor(skimage.data.coffee(), return_tensors="pt")["pixel_values"]
    model = Wrapper(kind.from_pretrained(REPOSITORIES[name]), look)
    export(model, folder / "model.onnx", {"pixels": (pixels.repeat(2, 1, 1, 1), axes)}, outputs)
    return {"pixels": pixels.numpy()}


def piper(folder: Path) -> Feeds:
    """Of its three scales, the first and the last are those of noise."""
    (folder / "model.onnx").symlink_to(hf_hub_download(REPOSITORIES["piper"], VOICE))
    settings = Path(hf_hub_download(REPOSITORIES["piper"], f"{VOICE}.json")).read_bytes()
    numbers = json.loads(settings)["phoneme_id_map"]
    ids = [number for sign in "_".join(f"^{PHONEMES}$") for number in numbers[sign]]
    return {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0, 1, 0], np.float32),
    }


def minilm(folder: Path, file: str) -> Feeds:
    (folder / "model.onnx").symlink_to(hf_hub_download(REPOSITORIES["minilm"], f"onnx/{file}"))
    return tokens("minilm", SENTENCES)


ANY_IMAGE = {0: "batch", 2: "height", 3: "width"}
classifier = functools.partial(
    vision, kind=transformers.AutoModelForImageClassification, outputs=["logits"]
)

MAKERS: dict[str, Callable[[Path], Feeds]] = {
    "gpt2": gpt2,
    "gpt2_8bit": functools.partial(quantized_gpt2, bits=8),
    "gpt2_4bit": functools.partial(quantized_gpt2, bits=4),
    "t5": t5,
    "whisper": whisper,
    "resnet": functools.partial(classifier, name="resnet", axes=ANY_IMAGE),
    "vit": functools.partial(classifier, name="vit", axes={0: "batch"}),
    "detr": functools.partial(
        vision,
        name="detr",
        kind=transformers.AutoModelForObjectDetection,
        outputs=["logits", "pred_boxes"],
        axes=ANY_IMAGE,
    ),
    "piper": piper,
    "minilm": functools.partial(minilm, file="model.onnx"),
    "minilm_int8": functools.partial(minilm, file="model_quantized.onnx"),
}
