"""The settings of the character language models."""

from dataclasses import dataclass

from cascabel_metric.core.errors import InputError, shown

_LEAST = {
    "embedding_size": 1,
    "hidden_size": 1,
    "span_hidden_size": 1,
    "epochs": 1,
    "batch_characters": 1,
    "budget": 1,
    "seed": 0,
}


@dataclass(frozen=True, kw_only=True)
class CharLMConfig:
    embedding_size: int = 32
    hidden_size: int = 128
    """Of the model of O tokens."""
    span_hidden_size: int = 64
    """Of the models of spans, which have far less to learn from and run once for each label."""
    epochs: int = 2
    """Passes over the data. A small set gets up to five times as many."""
    batch_characters: int = 512
    learning_rate: float = 0.02
    """The peak of one cycle."""
    budget: int = 1_000_000
    """The most characters that the O model trains on, and the span model, and all the label
    models together. Beyond it, each trains on a random sample."""
    seed: int = 0
    device: str | None = None
    """By default a GPU, where there is one."""
    progress: bool = True

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            if not isinstance(value := getattr(self, name), int) or value < least:
                raise InputError(f"{name} is {shown(value)}, but must be an integer from {least}.")
        if not self.learning_rate > 0:
            raise InputError(f"learning_rate is {self.learning_rate}, but must be above 0.")

    @classmethod
    def parse(cls, given: object) -> "CharLMConfig":
        if not isinstance(given, CharLMConfig | None):
            raise InputError(f"charlm_config is {shown(given)}. Give a CharLMConfig(...).")
        return given or cls()
