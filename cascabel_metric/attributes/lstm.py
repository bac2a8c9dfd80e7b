"""One character LSTM: training it and scoring with it. The only module here that needs torch.

Models are passed around as NumPy weights, which are quick to hash, pickle and save.
"""

import os
from collections.abc import Callable, Sequence
from math import log, sqrt
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.optim.adam import adam

from cascabel_metric.attributes.alphabet import Strings
from cascabel_metric.attributes.devices import usable_device
from cascabel_metric.core.arrays import Floats

Weights: TypeAlias = dict[str, Floats]

_SCORED_AT_ONCE = 4096
_WARM_UP = 0.1
_FIRST_PROCESS = os.getpid()


class _Network(nn.Module):
    def __init__(self, weights: Weights, device: torch.device) -> None:
        super().__init__()
        symbols, hidden_size = weights["output.weight"].shape
        embedding_size = weights["embedding"].shape[1]
        # On the meta device, making a layer draws nothing from torch's global generator.
        self.embedding = nn.Parameter(torch.empty(symbols, embedding_size, device="meta"))
        self.lstm = nn.LSTM(embedding_size, hidden_size, device="meta")
        self.output = nn.Linear(hidden_size, symbols, device="meta")
        tensors = {name: torch.tensor(array, device=device) for name, array in weights.items()}
        self.load_state_dict(tensors, assign=True)
        self.lstm.flatten_parameters()

    def forward(
        self, strings: Strings, first: int, last: int, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """The nats of each step and string in a window, and the state after it."""
        inputs, targets = (
            torch.from_numpy(array).to(self.embedding.device)
            for array in strings.window(first, last)
        )
        hidden, state = self.lstm(nn.functional.embedding(inputs, self.embedding), state)
        nats = cross_entropy(self.output(hidden).flatten(0, 1), targets.flatten(), reduction="none")
        assert state is not None
        return nats.view_as(targets), state


def initial_weights(
    frequencies: Floats, embedding_size: int, hidden_size: int, random: np.random.Generator
) -> Weights:
    """torch's usual start, except that the output already knows how common each symbol is."""

    def uniform(*shape: int) -> Floats:
        return random.uniform(-1, 1, shape) / sqrt(hidden_size)

    weights = {
        "embedding": random.standard_normal((len(frequencies), embedding_size)),
        "lstm.weight_ih_l0": uniform(4 * hidden_size, embedding_size),
        "lstm.weight_hh_l0": uniform(4 * hidden_size, hidden_size),
        "lstm.bias_ih_l0": uniform(4 * hidden_size),
        "lstm.bias_hh_l0": uniform(4 * hidden_size),
        "output.weight": uniform(len(frequencies), hidden_size),
        "output.bias": np.log(frequencies / frequencies.sum()),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}


@torch.inference_mode(False)
@torch.enable_grad()
def train(
    weights: Weights,
    batches: Sequence[Strings],
    learning_rate: float,
    weight_decay: float,
    device: str | None,
    after_step: Callable[[], object],
) -> Weights:
    """AdamW, with a rate that rises and falls once."""
    network = _Network(weights, _prepare(device))
    parameters: list[Tensor] = list(network.parameters())
    means, squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
    steps = [p.new_zeros(()) for p in parameters]
    for step, batch in enumerate(batches):
        nats, _ = network(batch, 0, batch.lengths.max())
        loss = nats.sum() / int(batch.lengths.sum())
        gradients = list(torch.autograd.grad(loss, parameters))
        done = (step + 0.5) / len(batches)
        # The function, because making any torch.optim class first imports a compiler for seconds.
        with torch.no_grad():
            adam(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                lr=learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)),
                beta1=0.9,
                beta2=0.99,
                eps=1e-8,
                weight_decay=weight_decay,
                decoupled_weight_decay=True,
                fused=True,
                amsgrad=False,
                maximize=False,
            )
        after_step()
    return {name: tensor.numpy(force=True) for name, tensor in network.state_dict().items()}


@torch.no_grad()
def total_bits(weights: Weights, strings: Strings, device: str | None) -> Floats:
    """The bits of each string, its end included."""
    network = _Network(weights, _prepare(device))
    nats = np.zeros(len(strings.lengths))
    for members in strings.in_batches(_SCORED_AT_ONCE):
        batch, state = strings.take(members), None
        for first in range(0, batch.lengths.max(), _SCORED_AT_ONCE):
            window, state = network(batch, first, first + _SCORED_AT_ONCE, state)
            nats[members] += window.numpy(force=True).sum(0, np.float64)
    return nats / log(2)


def _prepare(device: str | None) -> torch.device:
    if os.getpid() != _FIRST_PROCESS:
        # In a forked worker, the parent's threads would hang torch, and its CUDA is unusable.
        torch.set_num_threads(1)
        return torch.device("cpu")
    return usable_device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
