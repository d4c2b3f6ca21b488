import dataclasses
import gzip
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

from emosphere import Synthesizer
from emosphere.processing_emosphere import EmoSphereProcessor
from emosphere.processing_published_encoders import PublishedEncoders
from emosphere.processing_settings import ProcessorSettings
from emosphere.processing_sphere import ESD_SPHERES
from emosphere.processing_voices import Presets
from emosphere.synthesis.loading import load_pair
from emosphere.training.batches import Batches
from emosphere.training.features import Progress
from emosphere.training.fine_tuning import Setup, train
from emosphere.training.fitting import fit_voice
from emosphere.training.runs import write_repository
from emosphere.training.spheres import fit_spheres
from emosphere.training.trainer import Group, Schedule, Task, Trainer, start_accelerator
from support.miniatures import write_published_encoders
from support.training import write_miniature, write_vowels

SCHEDULE = Schedule(steps=4, batch_size=4, micro_batch=2, learning_rate=1e-3, warmup_steps=2, save_every=4)


@pytest.fixture(scope="module")
def setup(tmp_path_factory, processor):
    folder = tmp_path_factory.mktemp("training")
    return Setup(write_miniature(folder / "base", processor), fit_sampler=False, cache=folder / "cache", device="cpu")


@pytest.fixture(scope="module")
def data(setup):
    return write_vowels(setup.model.parent / "data")


@pytest.fixture(scope="module")
def trained(data, setup):
    train(data, data.parent / "trained", SCHEDULE, setup)
    return data.parent / "trained"


def weights(folder):
    return load_file(folder / "model.safetensors") | load_file(folder / "presets.safetensors")


def distance(first, second):
    first, second = weights(first), weights(second)
    return sum((first[name].float() - second[name].float()).square().sum() for name in first.keys() & second).sqrt()


def test_the_result_speaks_the_new_voice_and_emotion_and_keeps_the_old(trained, setup):
    tts = Synthesizer.from_pretrained(trained, "cpu")
    assert tts.processor.voices == ["amber", "ann"] and tts.processor.settings.default_voice == "ann"
    excited, sad = (tts.say("Go on.", emotion=emotion, seed=0).audio for emotion in ("excited", "sad"))
    assert np.isfinite(excited).all() and not np.array_equal(excited, sad)
    first, last = json.loads((trained / "run/losses.json").read_text())["history"]
    assert last["held_out_loss"] < first["held_out_loss"]
    assert "<svg" in (trained / "run/losses.svg").read_text()
    assert soundfile.info(trained / "run/samples/step-4/1.wav").frames > 0
    assert {path.name for path in setup.model.iterdir()} < {path.name for path in trained.iterdir()}


@pytest.mark.parametrize("victim", ["presets.safetensors", "state.safetensors"])
def test_a_killed_run_loads_and_resumes_exactly(victim, trained, data, setup, tmp_path, monkeypatch):
    replace, seen = Path.replace, []

    def replace_or_die(source, target):
        seen.append(target)
        if target.name == victim and seen.count(target) == 2:
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_or_die)
        train(data, tmp_path, dataclasses.replace(SCHEDULE, save_every=2), setup)
    assert "excited" in load_pair(tmp_path, "cpu")[0].emotions
    train(data, tmp_path, SCHEDULE, setup, Progress((lines := []).append))
    assert "Resuming after step 2" in lines and distance(tmp_path, trained) == 0


def test_two_processes_match_one(trained, data, setup, tmp_path):
    options = {"steps": 4, "batch-size": 4, "micro-batch": 2, "learning-rate": 1e-3, "warmup-steps": 2}
    options |= {"model": setup.model, "cache": setup.cache, "device": "cpu", "output": tmp_path}
    # `--multi_gpu` selects accelerate's launcher of several processes. With `--device cpu` they use no GPU.
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*launch, f"--main_process_port={port}", "-m", "emosphere", "train", data, "--no-fit-sampler"]
    subprocess.run([*command, *(f"--{name}={value}" for name, value in options.items())], check=True, timeout=600)
    assert distance(tmp_path, trained) < 0.01 * distance(setup.model, trained)


def test_from_nothing_in_mixed_precision_with_a_new_sampler(data, setup, tmp_path):
    fresh = dataclasses.replace(setup, from_scratch=True, fit_sampler=True)
    first, last = train(data, tmp_path, dataclasses.replace(SCHEDULE, precision="bfloat16", seed=1), fresh)
    processor, model = load_pair(tmp_path, "cpu")
    assert (processor.voices, processor.emotions) == (["ann"], ["neutral", "excited"])
    assert last["held_out_loss"] < first["held_out_loss"] and model.generation_config.solver == "fitted"
    old, new = weights(setup.model), weights(tmp_path)
    assert all(torch.equal(old[name], new[name]) for name in old if name.startswith("vocoder."))
    assert (old["text_encoder.embedding.weight"] - new["text_encoder.embedding.weight"]).std() > 0.1


def test_with_the_published_encoders_the_recordings_give_presets_and_spheres(data, setup, tmp_path):
    encoders = PublishedEncoders(write_published_encoders(tmp_path))
    base = EmoSphereProcessor(ProcessorSettings("published", "miniature"), encoders, Presets())
    write_repository(tmp_path / "base", base, load_pair(setup.model, "cpu")[1])
    own = dataclasses.replace(setup, model=tmp_path / "base", held_out=0)
    train(write_vowels(tmp_path / "data", 16), tmp_path / "out", dataclasses.replace(SCHEDULE, steps=1), own)
    tts = Synthesizer.from_pretrained(tmp_path / "out", "cpu")
    spheres = tts.processor.settings.spheres
    assert spheres["excited"].quartiles and spheres["neutral"] != ESD_SPHERES["neutral"]
    assert tts.say("Go on.", emotion="excited", emotion_audio=data / "1.wav").audio.any()
    for pair in (load_pair(tmp_path / "base", "cpu"), (tts.processor, tts.model)):
        voice = fit_voice(*pair, [data / "1.wav"], ["Go on."], steps=2)
        assert voice.adapter.any() and Synthesizer(*pair).say("Go on.", voice=voice).audio.any()


def test_every_unusable_row_is_listed_before_anything_is_written(data, setup, tmp_path):
    broken = shutil.copytree(data, tmp_path / "data")
    (broken / "junk.wav").write_text("not audio")
    soundfile.write(broken / "silent.wav", np.zeros(16000), 16000)
    for name in ("long", "mute", "bare"):
        shutil.copy(broken / "0.wav", broken / f"{name}.wav")
    rows = {"junk": "Hi.", "silent": "Hi.", "gone": "Hi.", "long": "far too many words " * 5, "mute": "?!"}
    with (broken / "metadata.csv").open("a") as table:
        table.writelines([*(f"\n{name}.wav,{text},Ann,sad" for name, text in rows.items()), "\nbare.wav,Go on.,Ann,"])
    with pytest.raises(ValueError, match="6 of 18 rows cannot be used"):
        train(broken, tmp_path / "out", SCHEDULE, setup, Progress((lines := []).append))
    assert [line.partition(".wav")[0] for line in lines] == [*rows, "bare"] and not (tmp_path / "out").exists()
    train(broken, tmp_path / "out", SCHEDULE, dataclasses.replace(setup, skip_unusable=True))
    assert json.loads((tmp_path / "out/run/rows.json").read_text())["left_out"] == lines


def test_no_other_folder_or_run_is_written_over(trained, data, setup, tmp_path, monkeypatch):
    monkeypatch.setattr("emosphere.training.features._measure", lambda *_: pytest.fail("features are cached"))
    with pytest.raises(FileExistsError, match="not a training run"):
        train(data, setup.model, SCHEDULE, setup)
    with pytest.raises(ValueError, match=r"another seed \(0\)"):
        train(data, trained, dataclasses.replace(SCHEDULE, seed=1), setup)
    (tmp_path / "run").mkdir()
    (tmp_path / "run/run.json").write_text('{"kind": "training", "format_version": 2}')
    with pytest.raises(ValueError, match="format version 2"):
        train(data, tmp_path, SCHEDULE, setup)


class Slope(Task):
    def __init__(self, slope):
        super().__init__()
        self.slope, self.lengths, self.weights, self.x = slope, [1], [1], torch.nn.Parameter(torch.zeros(1))

    def groups(self):
        return [Group([self.x])]

    def forward(self, items, step, generator):
        return {"loss": (self.slope * self.x).sum()}


def test_the_average_trails_the_weights_and_a_bad_gradient_moves_nothing():
    schedule = Schedule(steps=2, batch_size=1, learning_rate=0.1, warmup_steps=0)
    (trainer := Trainer(Slope(-1), schedule, start_accelerator("cpu"))).run()
    with trainer.averaged():
        assert trainer.task.x.item() == pytest.approx(0.09 * 2 / 11 + 0.2 * 9 / 11)
    assert trainer.task.x.item() == pytest.approx(0.2)
    trainer = Trainer(Slope(float("nan")), dataclasses.replace(schedule, steps=50), start_accelerator("cpu"))
    with pytest.raises(ValueError, match="not finite"):
        trainer.run()
    assert trainer.task.x.item() == 0


def test_batches_cover_each_epoch_by_weight_with_little_padding():
    lengths = np.random.default_rng(0).integers(50, 500, 480)
    batches = Batches(lengths, [2] * 32 + [1] * 448, 8, seed=0)
    epoch = [batches[number] for number in range(64)]
    assert np.bincount(np.ravel(epoch)).tolist() == [2] * 32 + [1] * 448 and batches[64] != epoch[0]
    assert lengths[epoch].mean() > 0.9 * lengths[epoch].max(1).mean()


def test_a_new_emotion_gets_a_sphere_and_a_thin_one_keeps_its_own():
    cloud = np.random.default_rng(0).normal(0.5, 0.03, (2, 40, 3))
    readings = {"neutral": cloud[0].tolist(), "calm": (cloud[1] + [-0.2, -0.2, 0.2]).tolist(), "sad": [(0, 0, 0)]}
    spheres = fit_spheres(ESD_SPHERES, readings)
    assert spheres["calm"].octant == "III" and spheres["sad"] == ESD_SPHERES["sad"]
    assert np.median([spheres["calm"].locate(one)[0] for one in readings["calm"]]) == pytest.approx(0.5, abs=0.1)


def test_the_authors_readings_give_the_authors_spheres(shared):
    table = np.loadtxt(gzip.decompress((shared / "esd-protocol/VAD.txt.gz").read_bytes()).splitlines(), delimiter=",")
    names = ("angry", "happy", "neutral", "sad", "surprise")
    for name, sphere in fit_spheres({}, {one: table[table[:, 0] == i, 1:] for i, one in enumerate(names)}).items():
        if name != "neutral":
            expected = ESD_SPHERES[name]
            assert [*sphere.centre, *sphere.quartiles] == pytest.approx(
                [*expected.centre, *expected.quartiles], abs=1e-4
            )
