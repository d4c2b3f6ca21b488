"""Fitting a voice, and hearing an emotion, by inverting the model."""

import numpy as np
import pytest
import soundfile
import torch

from emosphere.cli.main import main
from emosphere.evaluation.pitch import median_pitch, semitones
from emosphere.processing_audio import log_mel
from emosphere.processing_voices import Voice
from emosphere.synthesis.synthesizer import Synthesizer
from emosphere.training.fitting import fit_voice, hear_emotion
from emosphere.training.recipe_delivery import SPREAD, TYPICAL_CHANGE, perform
from support.synthetic_speech import vowel
from support.training import write_miniature

LINE, OTHER_LINE = "We are all going home now.", "The garden was full of yellow roses."


def test_fitting_brings_the_pitch_home_and_leaves_the_model_alone(starter, monkeypatch):
    tts = Synthesizer(*starter)
    recording = (tts.say(LINE, voice="reed", seed=0).audio, 16000)
    # An encoder that is badly wrong about this speaker.
    monkeypatch.setattr(starter[0], "make_voice", lambda _: starter[0].resolve_voice("amber"))
    voices = starter[0].make_voice(recording), fit_voice(*starter, [recording], [LINE], steps=80)
    unfitted, fitted = (
        abs(semitones(median_pitch(tts.say(LINE, voice=voice, seed=1).audio), median_pitch(recording[0])))
        for voice in voices
    )
    assert unfitted > 5 and fitted < 1.5
    assert all(weight.grad is None for weight in starter[1].parameters())
    assert starter[1].text_encoder.prior.weight.requires_grad


def test_a_timbre_that_the_model_has_not_heard_carries_over_to_other_words(starter):
    tts = Synthesizer(*starter)

    def stranger(text):
        audio = tts.say(text, voice="birch", seed=0).audio
        hertz = np.fft.rfftfreq(len(audio), 1 / 16000)
        return np.fft.irfft(np.fft.rfft(audio) * np.exp(1.2 * np.sin(hertz / 500))).astype(np.float32)

    def spectrum(audio):
        mean = log_mel(audio).mean(0)
        return mean - mean.mean()

    recording, wanted = (stranger(LINE), 16000), spectrum(stranger(OTHER_LINE))
    unfitted, fitted = (
        (spectrum(tts.say(OTHER_LINE, voice=voice, seed=1).audio) - wanted).std()
        for voice in (starter[0].make_voice(recording), fit_voice(*starter, [recording], [LINE], steps=40))
    )
    assert fitted < 0.6 * unfitted


def test_emotions_still_move_a_voice_that_was_fitted_on_a_monotone(starter):
    tts = Synthesizer(*starter)
    level = np.zeros_like(TYPICAL_CHANGE)
    level[SPREAD] = -5
    voice = fit_voice(*starter, [(perform(tts.say(LINE, voice="amber", seed=0).audio, level), 16000)], [LINE], steps=80)

    def span(voice):
        lines = [
            tts.say(OTHER_LINE, voice=voice, emotion=one, emotion_intensity=0.9, seed=0) for one in ("angry", "sad")
        ]
        return semitones(*(median_pitch(line.audio) for line in lines))

    assert span(voice) > 0.7 * span("amber") > 4


def test_a_voice_does_not_take_on_the_noise_of_its_recording(starter):
    tts = Synthesizer(*starter)
    clean = tts.say(LINE, voice="birch", seed=0).audio
    noisy = clean + 0.1 * clean.std() * np.random.default_rng(0).standard_normal(len(clean), np.float32)
    fitted = tts.say(LINE, voice=fit_voice(*starter, [(noisy, 16000)], [LINE], steps=40), seed=1).audio
    wanted, recorded, made = (log_mel(audio).quantile(0.1, 0).mean() for audio in (clean, noisy, fitted))
    assert made - wanted < 0.4 * (recorded - wanted)


def test_the_command_fits_any_checkpoint_on_clips_of_any_length(starter, tmp_path, monkeypatch):
    folder, clips = write_miniature(tmp_path / "base", starter[0]), [tmp_path / "a.wav", tmp_path / "b.wav"]
    for clip, seconds in zip(clips, (0.6, 1.3), strict=True):
        soundfile.write(clip, vowel(150, seconds), 16000)
    monkeypatch.setattr("emosphere.training.fitting._load_whisper", lambda *_: lambda clips: ["Oh no."] * len(clips))
    with pytest.raises(SystemExit, match="0"):
        main(["voice", "save", *map(str, clips), f"-o{tmp_path / 'me.voice'}", "--steps=2", f"--model={folder}"])
    assert Voice.load(tmp_path / "me.voice").transcript == "Oh no. Oh no."
    assert Synthesizer.from_pretrained(folder, "cpu").say("Hi.", voice=tmp_path / "me.voice").audio.any()
    with pytest.raises(ValueError, match="fitted to another checkpoint"):
        Synthesizer(*starter).say("Hi.", voice=tmp_path / "me.voice")


def test_transcripts_that_cannot_be_right_are_refused(starter):
    clip = (vowel(150, 0.6), 16000)
    with pytest.raises(ValueError, match="does not match the transcript"):
        fit_voice(*starter, [clip], [LINE * 3])
    with pytest.raises(ValueError, match="1 transcripts for 2 recordings"):
        fit_voice(*starter, [clip, clip], ["Oh no."])


@pytest.mark.parametrize("emotion", ["sad", "angry"])
def test_the_starter_takes_an_emotion_from_a_recording(emotion, starter):
    tts = Synthesizer(*starter)
    recording = (tts.say(LINE, emotion=emotion, emotion_intensity=0.9, seed=0).audio, 16000)
    heard = hear_emotion(*starter, recording, LINE, voice="amber")
    assert max(heard.shares, key=heard.shares.get) == emotion and heard.spherical_vector[0] > 0.6
    assert torch.equal(starter[0]("Hi.", emotion_audio=heard)["emotion_embedding"][0], heard.embedding)
    (unit,) = tts.plan("Hi.", emotion_audio=recording, emotion_transcript=LINE).units
    assert unit.delivery.controls.emotion == hear_emotion(*starter, recording, LINE).shares
