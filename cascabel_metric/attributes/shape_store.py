"""Shape models as safetensors, and the cache that spares the command line a second training."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from cascabel_metric._version import __version__
from cascabel_metric.attributes.alphabet import Alphabet
from cascabel_metric.attributes.config import CharLMConfig
from cascabel_metric.attributes.lstm import Weights
from cascabel_metric.attributes.shape import Material, Shape
from cascabel_metric.attributes.shape_training import train_shape
from cascabel_metric.core import arrow
from cascabel_metric.formats.text import write_file


def shape_to_bytes(shape: Shape) -> bytes:
    """Numbers alone: not even the labels' names."""
    tensors = {
        f"{model}/{name}": array
        for model, weights in shape.models.items()
        for name, array in weights.items()
    }
    alphabet = np.append(shape.alphabet.code_points, shape.alphabet.rare_characters)
    return safetensors.numpy.save({**tensors, "alphabet": alphabet})


def shape_from_bytes(data: bytes, labels: tuple[str, ...], device: str | None) -> Shape:
    tensors = safetensors.numpy.load(data)
    alphabet = tensors.pop("alphabet")
    models: dict[str, Weights] = {}
    for key in sorted(tensors):
        model, name = key.split("/")
        models.setdefault(model, {})[name] = tensors[key]
    return Shape(Alphabet(alphabet[:-1], int(alphabet[-1])), models, labels, device)


def cached_shape(material: Material, config: CharLMConfig) -> Shape:
    from huggingface_hub.constants import HF_ASSETS_CACHE

    path = Path(HF_ASSETS_CACHE, "cascabel-metric", "shape", _key(material, config))
    with suppress(OSError):
        checksum, _, data = path.read_bytes().partition(b"\n")
        if checksum == _checksum(data):
            return shape_from_bytes(data, material.labels, config.device)
    shape = train_shape(material, config)
    data = shape_to_bytes(shape)
    with suppress(OSError):  # a cache that cannot be written costs only time
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, _checksum(data) + b"\n" + data)
    return shape


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _key(material: Material, config: CharLMConfig) -> str:
    settings = asdict(replace(config, progress=False)) | {"version": __version__}
    digest = hashlib.sha256(json.dumps([settings, len(material.words)]).encode())
    for array in (
        *arrow.code_points(material.words),
        *arrow.code_points(material.spans),
        material.label,
    ):
        digest.update(array.tobytes())
    return digest.hexdigest()
