"""Iterative self-learning: train on the labels at hand, label the rest by inversion, and repeat while it helps."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from accelerate import Accelerator

from ..checking_values import check_number, check_whole_number
from ..modeling_emosphere import EmoSphereModel
from ..processing_emosphere import EmoSphereProcessor
from .acoustic import AcousticTask, adapt_processor, grouped
from .features import Example, Tell
from .fine_tuning import relabel
from .label_targets import TARGETS, Guess, Target
from .trainer import Schedule, Trainer

ROUND_RATE, ROUND_WARMUP_STEPS, ROUND_BATCH = 5e-4, 10, 16
# Of each label's guesses, the most confident share is trained on. Per label, or a common one would crowd out the rest.
TRUSTED_SHARE = 0.7


@dataclass(frozen=True)
class Loop:
    """`held_out` is the share of the given labels that only measures the rounds."""

    target: str = "emotion"
    rounds: int = 5
    round_steps: int = 120
    held_out: float = 0.25
    patience: int = 1

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            raise ValueError(f"The target must be {' or '.join(TARGETS)}, not {self.target!r}.")
        for name in ("rounds", "round_steps", "patience"):
            check_whole_number(name, getattr(self, name), 1, 10**6)
        check_number("held_out", self.held_out, 0.01, 0.5)


@dataclass(frozen=True)
class Round:
    accuracy: float  # on the held-out labels
    guesses: dict[str, Guess]


def best_round(rounds: Sequence[Round]) -> int:
    """The place of the most accurate. Of equals the later wins, as it learned from more recordings."""
    return max(range(len(rounds)), key=lambda place: (rounds[place].accuracy, place))


def has_stalled(accuracies: Sequence[float], patience: int) -> bool:
    return len(accuracies) - 1 - accuracies.index(max(accuracies)) >= patience


def _trusted(unlabelled: Sequence[Example], guesses: Mapping[str, Guess], target: Target) -> list[Example]:
    def kind(example: Example) -> str:
        return guesses[example.row.name].label if target.column == "emotion" else ""

    ranked = sorted(unlabelled, key=lambda example: -guesses[example.row.name].confidence)
    kept = [one for group in grouped(ranked, kind).values() for one in group[: round(TRUSTED_SHARE * len(group))]]
    return [relabel(example, **{target.column: guesses[example.row.name].label}) for example in kept]


def _by_label_alone(example: Example) -> Example:
    """Without the recording's own readings, from which a model could take the emotion in the label's place."""
    row = dataclasses.replace(example.row, intensity=None, style=None, affect=None)
    return dataclasses.replace(example, row=row, readings={"speaker": example.readings["speaker"]})


def learn(
    processor: EmoSphereProcessor,
    model: EmoSphereModel,
    examples: tuple[Sequence[Example], Sequence[Example], Sequence[Example]],
    loop: Loop,
    seed: int,
    accelerator: Accelerator,
    tell: Tell,
) -> list[Round]:
    """`examples` are the seed, the held-out and the unlabelled ones. The model is used up: it is trained in place, and
    without its estimator, which these rounds do not need.
    """
    target, rounds = TARGETS[loop.target], list[Round]()
    known, held_out, unlabelled = (
        [_by_label_alone(one) if loop.target == "emotion" else one for one in group] for group in examples
    )
    processor = adapt_processor(processor, [*known, *held_out, *unlabelled], model.config.emotion_embedding_size)
    for number in range(1, loop.rounds + 1):
        inferred = _trusted(unlabelled, rounds[-1].guesses, target) if rounds else []
        task = AcousticTask(processor, model, [*known, *inferred])
        # The given labels stay at least a third of each batch, as an anchor against errors that feed themselves.
        task.weights[: len(known)] = [max(1, len(inferred) / len(known) / 2)] * len(known)
        task.with_flow, task.weights_rate = False, target.weights_rate
        schedule = Schedule(
            loop.round_steps, ROUND_BATCH, ROUND_BATCH, ROUND_RATE, ROUND_WARMUP_STEPS, seed=seed + number
        )
        trainer = Trainer(task, schedule, accelerator)
        trainer.run()
        trainer.assign(trainer.average)
        processor, guesses = task.current_processor(), target.classify(task, [*held_out, *unlabelled])
        right = sum(guesses[example.row.name].label == target.label_of(example) for example in held_out)
        rounds.append(Round(right / len(held_out), guesses))
        tell(f"Round {number}: {right} of {len(held_out)} held-out labels are right")
        if has_stalled([each.accuracy for each in rounds], loop.patience):
            break
    return rounds
