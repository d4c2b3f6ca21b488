"""Measures voice fitting, a fine-tuned model and self-labelling. docs/training.md and docs/labelling.md show how."""

import argparse
import csv
import dataclasses
import itertools
import json
import math
import random
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timing import SENTENCES

from emosphere import Synthesizer
from emosphere.configuration_emosphere import SAMPLING_RATE
from emosphere.evaluation.judges import Judges
from emosphere.evaluation.pitch import median_pitch, semitones
from emosphere.processing_audio import log_mel, read_audio
from emosphere.training.corpus import Row, read_corpus, write_corpus
from emosphere.training.features import Progress
from emosphere.training.fine_tuning import Setup
from emosphere.training.fitting import fit_voice, hear_emotion
from emosphere.training.labelling import label
from emosphere.training.prominence import format_prominence
from emosphere.training.self_learning import Loop

JUDGES = Judges("small")
FEWEST_TAKES = 10


def show(**figures: Any) -> None:
    print(json.dumps(json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 3))), flush=True)


def by_speaker(rows: Sequence[Row], seed: int = 0) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in random.Random(seed).sample(rows, len(rows)):
        groups[row.speaker].append(row)
    return dict(sorted(groups.items()))


def pitch_of(clips: Sequence[np.ndarray]) -> float:
    return semitones(statistics.median(filter(None, map(median_pitch, clips))))


def on_other_text(tts: Synthesizer, voice: Any, count: int) -> dict[str, Any]:
    """Word errors and words, naturalness, and the semitones from strongly sad to strongly angry."""
    if not count:
        return {}
    # Six sentences share a clip, as Whisper costs the same for any length up to 30 s.
    texts = [" ".join(SENTENCES[start : start + 6]) for start in range(0, count, 6)]
    clips = [tts.say(text, voice=voice, seed=0).audio for text in texts]
    errors, words = zip(*map(JUDGES.word_errors.count, texts, JUDGES.read("whisper", clips)), strict=True)
    sad, angry = (
        pitch_of([tts.say(texts[0], voice=voice, emotion=emotion, emotion_intensity=0.9, seed=0).audio])
        for emotion in ("sad", "angry")
    )
    return {"errors": [sum(errors), sum(words)], "dnsmos": JUDGES.read("dnsmos", clips[:1])[0], "range": angry - sad}


def likeness(clips: Sequence[np.ndarray], real: Sequence[np.ndarray]) -> dict[str, float]:
    made, truth = (np.stack(JUDGES.read("resemblyzer", each)) for each in (clips, real))
    return {"cosine": float((made @ truth.T).mean()), "pitch": pitch_of(clips) - pitch_of(real)}


def speak(tts: Synthesizer, voice: Any, rows: Sequence[Row]) -> list[np.ndarray]:
    """The rows' texts in their emotions. A few rows are spoken several times, so that one take does not decide."""
    takes = list(rows) * math.ceil(FEWEST_TAKES / len(rows))
    return [tts.say(row.text, voice=voice, emotion=row.emotion, seed=seed).audio for seed, row in enumerate(takes)]


def recordings(rows: Sequence[Row]) -> list[np.ndarray]:
    return [read_audio(row.path) for row in rows]


def with_noise(clip: np.ndarray, decibels_below: float) -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal(len(clip), np.float32)
    return clip + noise * clip.std() * 10 ** (-decibels_below / 20)


def fit_and_score(tts: Synthesizer, rows: Sequence[Row], options: argparse.Namespace) -> dict[str, Any]:
    """Fits on the first `--clips` recordings, half of them at most, and scores on up to 30 others."""
    count = min(options.clips, (len(rows) + 1) // 2)
    seen, unseen = rows[:count], rows[count : count + 30]
    clips = [(with_noise(clip, options.snr), SAMPLING_RATE) for clip in recordings(seen)]
    started = time.perf_counter()
    labels = None if options.unlabelled else [row.emotion for row in seen]
    fitted = fit_voice(tts.processor, tts.model, clips, [row.text for row in seen], labels)
    seconds, real = time.perf_counter() - started, recordings(unseen)
    before, after = (
        likeness(speak(tts, voice, unseen), real) | on_other_text(tts, voice, options.sentences)
        for voice in (tts.processor.make_voice(clips), fitted)
    )
    own = likeness(recordings(seen), real)
    closed = (after["cosine"] - before["cosine"]) / (own["cosine"] - before["cosine"])
    sides = {"own": own, "before": before, "after": after}
    figures = {f"{name}_{side}": value for side, each in sides.items() for name, value in each.items()}
    return {"seen": count, "unseen": len(unseen), "seconds": seconds, "closed": closed, **figures}


def voices(options: argparse.Namespace) -> None:
    """Each of `--draws` draws of a speaker's recordings, and their mean."""
    tts, rows = Synthesizer.from_pretrained(options.model), read_corpus(options.data).rows
    if options.emotion:
        rows = [row for row in rows if row.emotion == options.emotion]
    draws = [by_speaker(rows, options.seed + number) for number in range(options.draws)]
    for speaker in options.speakers or [name for name, own in draws[0].items() if len(own) > 1]:
        scores = [fit_and_score(tts, draw[speaker], options) for draw in draws]
        for number, score in enumerate(scores):
            show(speaker=speaker, draw=number, **score)
        means = {name: np.mean([score[name] for score in scores], 0).tolist() for name in scores[0]}
        show(speaker=speaker, draw="mean", **means)


def heard(options: argparse.Namespace) -> None:
    """Reads the emotion of up to 25 recordings of each speaker, with no voice and with one fitted on 3 neutral ones."""
    tts = Synthesizer.from_pretrained(options.model)
    for speaker, rows in by_speaker(read_corpus(options.data).rows, options.seed).items():
        plain = [row for row in rows if row.emotion == "neutral"][:3]
        if len(plain) < 3:
            continue
        rows = [row for row in rows if row not in plain][:25]
        own = fit_voice(tts.processor, tts.model, [row.path for row in plain], [row.text for row in plain])
        real = [pitch_of([clip]) for clip in recordings(rows)]
        for name, voice in {"none": None, "fitted": own}.items():
            found = [hear_emotion(tts.processor, tts.model, row.path, row.text, voice) for row in rows]
            right = [
                max(one.shares, key=one.shares.__getitem__) == row.emotion for one, row in zip(found, rows, strict=True)
            ]
            made = [pitch_of([tts.say(SENTENCES[0], emotion_audio=one, voice="flint", seed=0).audio]) for one in found]
            follows = statistics.correlation(real, made)
            show(speaker=speaker, voice=name, right=[sum(right), len(rows)], pitch_correlation=follows)


def tuned(options: argparse.Namespace) -> None:
    """The starter, given the same voices, beside the model that `emosphere train` wrote."""
    held_out = json.loads(Path(options.model, "run", "rows.json").read_text())["held_out"]
    models = {"starter": Synthesizer.from_pretrained(), "tuned": Synthesizer.from_pretrained(options.model)}
    for speaker, rows in by_speaker(read_corpus(options.data).rows).items():
        voice, unseen = models["tuned"].processor.resolve_voice(speaker), [row for row in rows if row.name in held_out]
        real = recordings(unseen)
        show(speaker=speaker, own=likeness(recordings([row for row in rows if row not in unseen][:10]), real))
        for name, tts in models.items():
            figures = likeness(speak(tts, voice, unseen), real) | on_other_text(tts, voice, options.sentences)
            show(speaker=speaker, model=name, **figures)


def classify_plainly(seed: Sequence[Row], rows: Sequence[Row]) -> list[str]:
    """Logistic regression on the mean and deviation of each mel band, standardised per speaker."""
    every, names = [*seed, *rows], sorted({str(row.emotion) for row in seed})
    mels = [log_mel(read_audio(row.path)) for row in every]
    features = torch.stack([torch.cat([mel.mean(0), mel.std(0)]) for mel in mels])
    for speaker in {row.speaker for row in every}:
        own = torch.tensor([row.speaker == speaker for row in every])
        features[own] = (features[own] - features[own].mean(0)) / features[own].std(0)
    weights = torch.zeros(features.shape[1], len(names), requires_grad=True)
    optimizer, truth = torch.optim.Adam([weights], 0.01, weight_decay=0.01), [names.index(str(r.emotion)) for r in seed]
    for _ in range(300):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(features[: len(seed)] @ weights, torch.tensor(truth)).backward()
        optimizer.step()
    return [names[place] for place in (features[len(seed) :] @ weights).argmax(1)]


def run_loop(given: list[Row], hidden: list[Row], target: str, options: argparse.Namespace, folder: Path) -> Any:
    """Prints the loop's own accuracies, and those on the hidden labels, which it never sees."""
    write_corpus(folder / "metadata.csv", given + [dataclasses.replace(row, **{target: None}) for row in hidden])  # type: ignore[arg-type]
    loop = Loop(target, options.rounds, patience=options.rounds)
    report = label(folder, folder / "labels", loop, None, Setup(cache=options.cache), Progress(print))
    truth = {row.path.name: getattr(row, target) for row in hidden}
    right = np.array(
        [[one == truth[Path(name).name] for one in found] for name, found in report["labels_by_round"].items()]
    )
    with (folder / "labels" / "pass-1" / "review.csv").open(encoding="utf-8-sig") as sheet:
        wrong = [row["suggested"] != truth[Path(row["file_name"]).name] for row in csv.DictReader(sheet)]
    show(rows=report["rows"], held_out=report["held_out_accuracy"], hidden=right.mean(0).round(3).tolist())
    show(best_round=report["best_round"], errors=sum(wrong), in_first_fifth_of_sheet=sum(wrong[: len(wrong) // 5]))


def emotions(options: argparse.Namespace) -> None:
    """Keeps the label of every tenth recording of each speaker and emotion."""
    rows = sorted(
        itertools.chain(*by_speaker(read_corpus(options.data).rows).values()),
        key=lambda row: (row.speaker, row.emotion),
    )
    given, hidden = rows[::10], [row for place, row in enumerate(rows) if place % 10]
    guesses = classify_plainly(given, hidden)
    show(plain_classifier=statistics.mean(guess == row.emotion for guess, row in zip(guesses, hidden, strict=True)))
    with tempfile.TemporaryDirectory() as folder:
        run_loop(given, hidden, "emotion", options, Path(folder))


def prominence(options: argparse.Namespace) -> None:
    """On the starter's own speech, with one word of each short sentence stressed by `*word*`. A third is labelled."""
    tts, draw, rows = Synthesizer.from_pretrained(), random.Random(0), []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(100):
            words = [word.text for word in tts.processor.transcribe(SENTENCES[number % len(SENTENCES)]).words][:5]
            flags = [place == stressed for stressed in [draw.randrange(len(words))] for place in range(len(words))]
            path, voice = Path(folder, f"{number}.wav"), draw.choice(["amber", "flint"])
            marked = " ".join(f"*{word}*" if flag else word for word, flag in zip(words, flags, strict=True))
            tts.say(marked, voice=voice, seed=number).save(path)
            rows.append(Row(path.name, path, " ".join(words), voice, prominence=format_prominence(flags, words)))
        run_loop(rows[:32], rows[32:], "prominence", options, Path(folder))


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (voices, heard, tuned, emotions, prominence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data", nargs="?")
    parser.add_argument("--model")
    parser.add_argument("--cache")
    parser.add_argument("--speakers", nargs="*")
    parser.add_argument("--emotion", help="Use only the recordings of this emotion.")
    parser.add_argument("--seed", type=int, default=2, help="Of the first draw. The fit was tuned on 0 and 1.")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--clips", type=int, default=5)
    parser.add_argument("--snr", type=float, default=math.inf, help="Of white noise added before the fit, in dB.")
    parser.add_argument("--unlabelled", action="store_true", help="Keep the recordings' emotions from the fit.")
    parser.add_argument("--sentences", type=int, default=24, help="Of other text, for word error.")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    measures[arguments.measure](arguments)
