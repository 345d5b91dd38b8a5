"""Where the pretrained models are kept. To have one made again, delete its folder."""

import importlib
import shutil
from pathlib import Path

import numpy as np
from harness import CACHE

REPOSITORIES = {
    "gpt2": "openai-community/gpt2",
    "t5": "google-t5/t5-small",
    "whisper": "openai/whisper-tiny",
    "resnet": "microsoft/resnet-50",
    "vit": "google/vit-base-patch16-224",
    "detr": "facebook/detr-resnet-50",
    "piper": "rhasspy/piper-voices",
    "minilm": "Xenova/all-MiniLM-L6-v2",
}


def folder_of(name: str) -> Path:
    """A model's ONNX files and its `inputs.npz`, made once. Only then is PyTorch imported."""
    folder = CACHE / "pretrained" / name
    if not (folder / "inputs.npz").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        np.savez(folder / "inputs.npz", **importlib.import_module("hub").MAKERS[name](folder))
    return folder
