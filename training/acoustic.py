"""The acoustic model as a training task: what each example is conditioned on, and the model's own losses."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..modeling_emosphere import EmoSphereModel
from ..modeling_speaker import rescale_embedding
from ..processing_emosphere import EmoSphereProcessor
from ..processing_phonemes import PAD_ID
from ..processing_sphere import DEFAULT_INTENSITY, NEUTRAL, OCTANTS, Sphere, SphericalVector
from ..processing_voices import Presets, average_embeddings
from .batches import pad
from .features import Example
from .spheres import fit_spheres
from .trainer import Group, Record, Task

# Embeddings that start from nothing have far to go in a short run.
EMBEDDING_RATE = 30.0
VALIDATION_BATCH = 8


def usual_vector(name: str, sphere: Sphere) -> SphericalVector:
    return (0.0, 0.0, 0.0) if name == NEUTRAL else (DEFAULT_INTENSITY, *OCTANTS[sphere.octant or "I"])


def grouped(examples: Sequence[Example], key: Callable[[Example], str]) -> dict[str, list[Example]]:
    groups = defaultdict(list)
    for example in examples:
        groups[key(example)].append(example)
    return dict(groups)


def emotion_of(example: Example) -> str:
    return example.row.emotion or NEUTRAL


def affect_of(example: Example) -> Sequence[float] | None:
    return example.row.affect or (example.readings["affect"].tolist() if "affect" in example.readings else None)


def mean_readings(examples: Sequence[Example], kind: str, key: Callable[[Example], str]) -> dict[str, Tensor]:
    groups = grouped([example for example in examples if kind in example.readings], key)
    return {name: average_embeddings([one.readings[kind] for one in group]) for name, group in groups.items()}


def speaker_voices(examples: Sequence[Example]) -> dict[str, Tensor]:
    return mean_readings(examples, "speaker", lambda example: example.row.speaker)


def adapt_processor(base: EmoSphereProcessor, examples: Sequence[Example], emotion_size: int) -> EmoSphereProcessor:
    """The processor with the data's speakers as voices, its emotions among the presets, and spheres fitted to it."""
    by_emotion = grouped(examples, emotion_of)
    readings = {name: [affect for one in group if (affect := affect_of(one))] for name, group in by_emotion.items()}
    spheres = fit_spheres(base.settings.spheres, readings)
    emotions = base.presets.emotions | mean_readings(examples, "emotion", emotion_of)
    for place, name in enumerate(sorted(by_emotion.keys() - emotions.keys())):
        fresh = rescale_embedding(torch.randn(emotion_size, generator=torch.Generator().manual_seed(place)))
        # Beside neutral, so that a new emotion starts out as plain speech.
        plain = base.presets.emotions.get(NEUTRAL)
        emotions[name] = fresh if plain is None else plain + 0.3 * plain.std() * fresh
    speakers = grouped(examples, lambda example: example.row.speaker)
    settings = dataclasses.replace(
        base.settings,
        spheres={name: sphere for name, sphere in spheres.items() if name in emotions or base.encoders.hears_emotion},
        default_voice=max(speakers, key=lambda name: len(speakers[name])),
    )
    return EmoSphereProcessor(
        settings, base.encoders, Presets(emotions, base.presets.voices | speaker_voices(examples))
    )


def spherical_vector(example: Example, spheres: Mapping[str, Sphere]) -> SphericalVector:
    """The row's own intensity and style, or else what its reading gives, or else the emotion's usual ones."""
    name, row, affect = emotion_of(example), example.row, affect_of(example)
    sphere = spheres[name]
    vector = sphere.locate(affect) if affect and sphere.quartiles else usual_vector(name, sphere)
    intensity = vector[0] if row.intensity is None else row.intensity
    return (intensity, *(row.style or vector[1:])) if intensity and name != NEUTRAL else (0.0, 0.0, 0.0)


class AcousticTask(Task):
    """The voice comes from another recording of the speaker, so it cannot give the example's delivery away. The
    emotion embedding is the encoder's reading where there is one, and otherwise a learned one per name.
    """

    def __init__(self, processor: EmoSphereProcessor, model: EmoSphereModel, examples: Sequence[Example]) -> None:
        super().__init__()
        self.processor, self.model, self.examples = processor, model, list(examples)
        self.lengths = [example.frames for example in examples]
        self.weights = [example.row.weight for example in examples]
        self.by_speaker = grouped(examples, lambda example: example.row.speaker)
        self.emotion_names = list(processor.presets.emotions)
        self.emotions = nn.Parameter(torch.stack(list(processor.presets.emotions.values())))
        self.with_flow, self.weights_rate = True, 1.0

    def groups(self) -> list[Group]:
        model, prominence = self.model, self.model.text_encoder.prominence
        parts = [model.style_encoder, model.text_encoder, *[model.time_embedding, model.estimator] * self.with_flow]
        weights = [weight for part in parts for weight in part.parameters() if weight is not prominence]
        embeddings = [] if self.processor.encoders.hears_emotion else [self.emotions]
        embeddings += [] if prominence is None else [prominence]
        return [Group(weights, self.weights_rate), *([Group(embeddings, EMBEDDING_RATE)] if embeddings else [])]

    def forward(self, items: Sequence[int], step: int, generator: torch.Generator) -> dict[str, Tensor]:
        examples = [self.examples[item] for item in items]
        return self.losses(examples, self.draw_voices(examples, generator), generator)

    def draw_references(self, examples: Sequence[Example], generator: torch.Generator) -> list[Example]:
        references = []
        for example, draw in zip(examples, torch.rand(len(examples), generator=generator).tolist(), strict=True):
            others = self.by_speaker[example.row.speaker]
            place = int(draw * len(others))
            references.append(others[place - 1] if others[place] is example else others[place])
        return references

    def draw_voices(self, examples: Sequence[Example], generator: torch.Generator) -> Tensor:
        """Half the time the speaker's preset, which is what most calls will pass."""
        references = self.draw_references(examples, generator)
        own = torch.stack([reference.readings["speaker"] for reference in references])
        return torch.where(torch.rand(len(own), 1, generator=generator) < 0.5, own, self.preset_voices(examples))

    def preset_voices(self, examples: Sequence[Example]) -> Tensor:
        return torch.stack([self.processor.presets.voices[example.row.speaker] for example in examples])

    def inputs(self, examples: Sequence[Example], voices: Tensor) -> dict[str, Any]:
        """What `generate` and `forward` take for these examples."""
        device, spheres = self.model.device, self.processor.settings.spheres
        emotions = [
            one.readings.get("emotion", self.emotions[self.emotion_names.index(emotion_of(one))]).to(device)
            for one in examples
        ]
        stress = [one.transcription.per_token(one.prominence or [0] * len(one.words)) for one in examples]
        return {
            "input_ids": pad([example.transcription.ids for example in examples], device)[0],
            "speaker_embedding": voices.to(device),
            "emotion_embedding": torch.stack(emotions),
            "spherical_vector": torch.tensor([spherical_vector(one, spheres) for one in examples], device=device),
            "prominence": pad(stress, device)[0],
        }

    def losses(self, examples: Sequence[Example], voices: Tensor, generator: torch.Generator) -> dict[str, Tensor]:
        ids, speaker, emotion, sphere, prominence = self.inputs(examples, voices).values()
        mel, lengths = pad([example.mel for example in examples], self.model.device)
        style, mask = self.model.style_encoder(speaker, emotion, sphere), (ids != PAD_ID).long()
        output = self.model.score(ids, mask, style, prominence, mel, lengths, generator, self.with_flow)
        return {name: value for name, value in output.items() if name.endswith("loss")}

    @torch.no_grad()
    def validate(self, examples: Sequence[Example]) -> Record:
        """Mean losses in the preset voices, with the same crops and noise every time."""
        generator, ordered = torch.Generator().manual_seed(0), sorted(examples, key=lambda example: example.frames)
        means: Record = defaultdict(float)
        for start in range(0, len(ordered), VALIDATION_BATCH):
            batch = ordered[start : start + VALIDATION_BATCH]
            for name, value in self.losses(batch, self.preset_voices(batch), generator).items():
                means[f"held_out_{name}"] += value.item() * len(batch) / len(ordered)
        return means

    def current_processor(self) -> EmoSphereProcessor:
        """With the emotion embeddings as trained so far."""
        emotions = dict(zip(self.emotion_names, self.emotions.detach().cpu().clone(), strict=True))
        presets = Presets(emotions, self.processor.presets.voices)
        return EmoSphereProcessor(self.processor.settings, self.processor.encoders, presets)
