"""A plan is a list of units. Each holds all that its audio depends on, so any units can share a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..configuration_emosphere import SAMPLING_RATE
from ..processing_phonemes import PAD_ID, to_ids
from ..processing_voices import stack_adapters
from .controls import Delivery
from .phrasing import Phrase

SECONDS_PER_TOKEN = 0.035


class Sampler(NamedTuple):
    solver: str | None
    num_steps: int | None
    temperature: float | None
    guidance_scale: float | None


@dataclass(eq=False)
class Unit:
    """A phrase, or a vocal burst's recording, with the silence around it. Treat a planned unit as read-only."""

    phrase: Phrase
    delivery: Delivery
    sampler: Sampler
    seed: int
    # Seconds before the first word and after the last. None keeps the model's own margin.
    lead: float | None = None
    tail: float | None = None
    durations: Tensor | None = None  # frames per token, when fitted to a length
    recording: np.ndarray | None = None
    burst: str | None = None

    @property
    def tokens(self) -> int:
        return 2 * len(self.phrase.symbols) + 1

    @property
    def model_speed(self) -> float:
        """Formants are raised by playing the audio faster, so it is generated that much slower."""
        return self.delivery.controls.speed / self.delivery.controls.formants

    @property
    def cost(self) -> float:
        """Tokens at speed 1 that would take as long to generate."""
        return 0 if self.burst else self.tokens / self.model_speed

    @property
    def has_emphasis(self) -> bool:
        return any(word.emphasis for word in self.phrase.words)

    @property
    def needs_shaping(self) -> bool:
        controls = self.delivery.controls
        return bool(controls.pitch or controls.formants != 1 or self.phrase.is_question or self.has_emphasis)


@dataclass(frozen=True, eq=False)
class Plan:
    text: str  # that words' spans refer to
    seed: int
    units: list[Unit]

    @property
    def estimated_seconds(self) -> float:
        """Roughly how long the audio will be, for a server to set a limit on."""
        speech = sum(unit.cost for unit in self.units) * SECONDS_PER_TOKEN
        return speech + sum((unit.lead or 0) + (unit.tail or 0) + burst_seconds(unit) for unit in self.units)


def burst_seconds(unit: Unit) -> float:
    return 0.0 if unit.recording is None else len(unit.recording) / SAMPLING_RATE


def model_inputs(units: Sequence[Unit], device: torch.device) -> dict[str, Any]:
    """What the processor would return, from the voices and emotions that it has already resolved."""
    ids = [torch.tensor(to_ids(unit.phrase.symbols)) for unit in units]
    deliveries = [unit.delivery for unit in units]
    inputs = {
        "input_ids": pad_sequence(ids, batch_first=True, padding_value=PAD_ID),
        "speaker_embedding": torch.stack([delivery.speaker_embedding for delivery in deliveries]),
        "emotion_embedding": torch.stack([delivery.emotion_embedding for delivery in deliveries]),
        "spherical_vector": torch.tensor([(each.controls.intensity, *each.controls.style) for each in deliveries]),
        **stack_adapters([delivery.voice_adapter for delivery in deliveries]),
    }
    return {name: value.to(device) for name, value in inputs.items()}
