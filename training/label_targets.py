"""What can be labelled, and how Invert-Classify does it: invert the model, then take the nearest label."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ..modeling_style import Style
from .acoustic import AcousticTask, usual_vector
from .batches import pad
from .corpus import emotion_name
from .features import Example
from .inversion import Evidence, frozen, invert_shares
from .prominence import format_prominence, parse_prominence
from .prominence_search import weigh_prominence

INVERSION_BATCH = 32
# About what stress gains on a word that has it. It only spreads the confidences between 0.5 and 1.
CLEAR_GAIN = 0.05


@dataclass(frozen=True)
class Guess:
    label: str
    confidence: float  # 0 to 1; it ranks guesses, and is no probability


class Target:
    """One column of metadata.csv."""

    column: str
    weights_rate = 1.0  # how fast the network learns in a round, beside the label's own embedding

    def label_of(self, example: Example) -> str | None:
        written = getattr(example.row, self.column)
        return None if written is None else self.parse(written, example)

    def parse(self, written: str, example: Example) -> str:
        """The label in its one spelling."""
        raise NotImplementedError

    def _classify(self, task: AcousticTask, examples: Sequence[Example], evidence: Evidence) -> list[Guess]:
        raise NotImplementedError

    def classify(self, task: AcousticTask, examples: Sequence[Example]) -> dict[str, Guess]:
        """By row name. An example's own label is never read."""
        ordered, guesses = sorted(examples, key=lambda example: example.frames), dict[str, Guess]()
        with frozen(task.model):
            for start in range(0, len(ordered), INVERSION_BATCH):
                batch = ordered[start : start + INVERSION_BATCH]
                ids, mels = [one.transcription.ids for one in batch], [one.mel for one in batch]
                found = self._classify(task, batch, Evidence.of(ids, mels, task.model.device))
                guesses |= {example.row.name: guess for example, guess in zip(batch, found, strict=True)}
        return guesses


class EmotionTarget(Target):
    column = "emotion"

    def parse(self, written: str, example: Example) -> str:
        return emotion_name(written)

    def _classify(self, task: AcousticTask, examples: Sequence[Example], evidence: Evidence) -> list[Guess]:
        names, device = sorted({str(one.row.emotion) for one in task.examples}), task.model.device
        voices = task.preset_voices(examples).to(device)

        def style(name: str) -> Style:
            vector = torch.tensor(usual_vector(name, task.processor.settings.spheres[name]), device=device)
            embedding = task.emotions[task.emotion_names.index(name)].detach()
            return task.model.style_encoder(voices, embedding.expand(len(voices), -1), vector.expand(len(voices), -1))

        # The largest share marks the nearest corner of the simplex.
        shares, places = invert_shares(task.model, evidence, [style(name) for name in names]).max(1)
        return [Guess(names[place], share) for share, place in zip(shares.tolist(), places.tolist(), strict=True)]


class ProminenceTarget(Target):
    column = "prominence"
    weights_rate = 0.05  # at the full rate it learns the seed's lines by heart, and needs no input to stress them

    def parse(self, written: str, example: Example) -> str:
        return format_prominence(parse_prominence(written, example.words), example.words)

    def _classify(self, task: AcousticTask, examples: Sequence[Example], evidence: Evidence) -> list[Guess]:
        with torch.no_grad():
            _, speaker, emotion, sphere, _ = task.inputs(examples, task.preset_voices(examples)).values()
            style = task.model.style_encoder(speaker, emotion, sphere)
        numbers = [example.transcription.per_token(range(1, len(example.words) + 1)) for example in examples]
        gains = weigh_prominence(task.model, evidence, style, pad(numbers, task.model.device)[0].long())
        guesses = []
        for example, row in zip(examples, gains.cpu(), strict=True):
            own = row[: len(example.words)]
            # A sentence is as certain as its least certain word.
            confidence = float((own.abs().min() / CLEAR_GAIN).sigmoid())
            guesses.append(Guess(format_prominence((own > 0).tolist(), example.words), confidence))
        return guesses


TARGETS = {target.column: target for target in (EmotionTarget(), ProminenceTarget())}
