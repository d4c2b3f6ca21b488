"""The API as its clients see it: through OpenAI's own package, the docs' examples and schemathesis."""
# ruff: noqa: F811

import base64
import dataclasses
import io
import json
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import openai
import pytest
import soundfile
from openai.types.audio.speech_create_params import SpeechCreateParams, Voice

from emosphere.cli import serve
from emosphere.cli.main import main
from emosphere.evaluation.judges import Judges
from emosphere.serving.voices import Voices, load_saved_voices
from emosphere.synthesis.encoding import DISCLOSURE
from support.comparing import spectrum_distance
from support.directing import assert_same_audio, tts  # noqa: F401
from support.serving import PATIENCE, SPEECH, Running, decode, refusal, server, serving  # noqa: F401
from support.voices import adapted_voice

ROOT = Path(__file__).parents[1]
TEXT = "Good morning. Please bring me a glass of water."
FORMATS = get_args(get_type_hints(SpeechCreateParams)["response_format"])


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0, timeout=PATIENCE) as client:
        yield client


@pytest.fixture(scope="module")
def judges():
    return Judges("small", {"whisper": "openai/whisper-tiny"})


@pytest.mark.parametrize("format", FORMATS)
def test_whisper_understands_every_format_streamed_and_not(client, judges, format):
    request = {"model": "tts-1", "voice": "sage", "input": TEXT, "response_format": format, "extra_body": {"seed": 0}}
    plain = client.audio.speech.create(**request).content
    with client.audio.speech.with_streaming_response.create(**request) as response:
        streamed = b"".join(response.iter_bytes())
    with client.audio.speech.with_streaming_response.create(**request, stream_format="sse") as response:
        *deltas, done = (json.loads(line.removeprefix("data: ")) for line in response.iter_lines() if line)
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    assert done["type"] == "speech.audio.done"
    assert done["usage"]["total_tokens"] > done["usage"]["input_tokens"] > 0
    files = [plain, streamed, b"".join(base64.b64decode(delta["audio"]) for delta in deltas)]
    for heard in judges.read("whisper", [decode(file, format) for file in files]):
        assert judges.word_errors.count(TEXT, heard) == (0, 9)
    assert (DISCLOSURE.encode() in plain) == (format != "pcm")


@pytest.mark.parametrize("format", ["wav", "flac", "mp3", "opus"])
def test_a_finished_file_states_its_length(server, tts, format):
    response = server.speak("Yes. No.", response_format=format, stream=False, seed=0)
    header = soundfile.info(io.BytesIO(response.content))
    assert (header.samplerate, header.frames) == (24000, 1.5 * len(tts.say("Yes. No.", seed=0).audio))
    assert format != "wav" or int.from_bytes(response.content[4:8], "little") == len(response.content) - 8


def test_fields_mean_what_they_mean_in_python(server, tts):
    same = {"emotion": {"sad": 0.7, "angry": 0.3}, "speed": 1.2, "pitch": 2, "loudness": -25}
    response = server.speak("Go home now.", voice="onyx", intensity=0.9, style="VI", sample_rate=16000, **same)
    seed = int(response.headers["X-EmoSphere-Seed"])
    speech = tts.say("Go home now.", voice="flint", emotion_intensity=0.9, emotion_style="VI", seed=seed, **same)
    assert_same_audio(decode(response.content), decode(speech.to_bytes()))


def test_every_openai_voice_is_a_preset_of_any_checkpoint(server):
    names = get_args(get_args(Voice)[1])
    presets = server.http.get("/v1/audio/voices").json()["data"]
    assert sorted(alias for preset in presets for alias in preset["aliases"]) == sorted(names)
    assert {Voices(["0011", "0015"]).find(name) for name in names} == {"0011", "0015"}


def test_a_saved_voice_is_offered_under_its_name(starter, tts, tmp_path):
    adapted_voice(*starter).save(path := tmp_path / "Nova.voice")
    with serving(starter, voice_files=(path,)) as running:
        listed = running.http.get("/v1/audio/voices").json()["data"]
        heard = decode(running.speak("Come in.", voice="nova", seed=0).content)
        assert refusal(running.speak("Come in.", voice=str(path))) == (400, "voice_not_found")
    assert (listed[-1]["id"], listed[-1]["file_name"], listed[0]["file_name"]) == ("nova", "Nova.voice", None)
    assert not any("nova" in voice["aliases"] for voice in listed)
    own, plain = (tts.say("Come in.", voice=voice, seed=0).audio for voice in (path, "reed"))
    assert spectrum_distance(heard, own) < spectrum_distance(heard, plain) / 3
    with pytest.raises(ValueError, match="a voice called 'nova' already"):
        load_saved_voices(tts, [path, path])
    dataclasses.replace(adapted_voice(*starter), fitted_to="0" * 12).save(path)
    with pytest.raises(ValueError, match=r"Nova\.voice: The voice was fitted to another checkpoint"):
        load_saved_voices(tts, [path])


def timed(server, text, **fields):
    return server.http.post(f"{SPEECH}/timed", json={"input": text, "response_format": "wav", **fields})


def test_instructions_apply_what_they_can_and_name_the_rest(server):
    instructions = 'Very sad, like a pirate. Stress "go" and stress "gold\r". Привет'
    response = timed(server, "Go now.", instructions=instructions, **{"emotoin\r\nX-Evil: 1": "happy", "": 0})
    timings = response.json()["timings"]
    assert timings["segments"][0]["controls"]["emotion"] == {"sad": 1}
    assert [bool(word["emphasis"]) for word in timings["words"]] == [True, False]
    ignored = response.headers["X-EmoSphere-Ignored"].split(", ")
    assert {"pirate", "gold%0D", "%D0%BF%D1%80%D0%B8%D0%B2%D0%B5%D1%82"} <= set(ignored)
    assert "sad" not in ignored
    assert response.headers["X-EmoSphere-Unknown-Fields"] == 'emotoin%0D%0AX-Evil%3A%201, ""'


def test_the_emotion_field_wins_over_instructions(server):
    noise = " ".join(f"xq{number}" for number in range(500))
    response = timed(server, "Go.", instructions=f"angry {noise}", emotion="happy")
    assert response.json()["timings"]["segments"][0]["controls"]["emotion"] == {"happy": 1}
    assert response.headers["X-EmoSphere-Ignored"].startswith("angry, xq0")
    assert len(response.headers["X-EmoSphere-Ignored"]) < 1010


def test_markup_is_prose_unless_asked_for(server):
    def words(**fields):
        return [word["text"] for word in timed(server, "(very sad) Go.", **fields).json()["timings"]["words"]]

    assert (words(), words(markup=True)) == (["very", "sad", "Go"], ["Go"])


def test_timed_speech_agrees_with_itself(server):
    result = timed(server, "Hello there. [pause 2s] Come in.", markup=True, pitch_curve=True, voice="flint").json()
    words, curve = result["timings"]["words"], result["pitch_curve"]
    assert len(decode(base64.b64decode(result["audio"], validate=True))) / 16000 == pytest.approx(
        result["timings"]["duration"], abs=0.001
    )
    assert "Come in." in result["srt"] and result["vtt"].startswith("WEBVTT")
    assert 70 < np.median(curve["hertz"]) < 130
    assert not any(words[1]["end"] + 0.01 < time < words[2]["start"] - 0.01 for time in curve["times"])
    assert curve["times"][-1] > words[2]["start"]


def test_an_uploaded_voice_is_private_and_can_be_deleted(client, server, tts):
    sample = tts.say("This is how my voice sounds.", voice="slate", seed=0).to_bytes("flac")
    voice, twin = (client.audio.voices.create(name="Me", audio_sample=("me.flac", sample), consent="x") for _ in "ab")
    assert voice.id != twin.id and re.fullmatch("voice_[0-9a-f]{32}", voice.id)
    assert "voice_" not in server.http.get("/v1/audio/voices").text
    served = server.speak("Hello.", voice={"id": voice.id}, seed=0, sample_rate=16000)
    assert_same_audio(decode(served.content), decode(tts.say("Hello.", reference_audio=sample, seed=0).to_bytes()))
    assert client.audio.voices.delete(voice.id).deleted
    assert refusal(server.speak("Hello.", voice=voice.id)) == (400, "voice_not_found")
    with pytest.raises(openai.NotFoundError):
        client.audio.voices.delete(voice.id)


def test_the_least_used_upload_makes_room(monkeypatch):
    monkeypatch.setattr("emosphere.serving.voices.VOICES_KEPT", 2)
    voices = Voices([])
    first, second = voices.add("first"), voices.add("second")
    voices.find(first)
    voices.add("third")
    assert voices.find(first) == "first"
    with pytest.raises(Exception, match="upload it again"):
        voices.find(second)


def test_the_client_reads_models_and_errors(client):
    assert [model.id for model in client.models.list()] == [client.models.retrieve("tts-1").id] == ["emosphere"]
    with pytest.raises(openai.BadRequestError, match="less than or equal to 4") as caught:
        client.audio.speech.create(model="tts-1", voice="alloy", input="Hello.", speed=5)
    assert (caught.value.param, caught.value.type) == ("speed", "invalid_request_error")


def test_the_docs_examples_run(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/serving.md").read_text(encoding="utf-8"), re.DOTALL)
    exec("\n".join(examples).replace("http://127.0.0.1:8000", server.url), {})
    assert {path.name for path in tmp_path.iterdir()} == {"hello.mp3", "story.opus", "me.mp3"}
    assert all(len(decode(path.read_bytes())) > 8000 for path in tmp_path.iterdir())


def test_schemathesis_finds_no_server_error(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--phases", "examples,fuzzing", "--max-examples", "12", "--seed", "0"]
    options += ["--suppress-health-check", "all", "--request-timeout", str(PATIENCE)]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=4 * PATIENCE)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 8" in result.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_the_command_serves_and_finishes_its_work_when_stopped():
    command = [sys.executable, "-m", "emosphere", "serve", "--port", "0", "--device", "cpu"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            running = Running(None, re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0], None)
            with running.http.stream(
                "POST", SPEECH, json={"input": "Keep going. " * 12, "stream_format": "sse"}
            ) as reply:
                process.send_signal(signal.SIGINT)
                assert b"speech.audio.done" in reply.read()
            assert (process.wait(PATIENCE), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_the_command_explains_itself_in_one_line(server, capsys, monkeypatch):
    def error(*arguments):
        with pytest.raises(SystemExit):
            main(["serve", "--port", str(server.http.base_url.port), *arguments])
        (line,) = capsys.readouterr().err.splitlines()
        return line

    monkeypatch.delenv("EMOSPHERE_API_KEY", raising=False)
    assert "another --port" in error()
    assert "at least 16" in error("--api-key", "short")
    assert "has no path" in error("--allow-origin", "*")
    monkeypatch.setattr(serve, "EXTRA_MODULES", ("a_missing_module",))
    assert 'a_missing_module. In the clone, run: pip install ".[serve]"' in error()
    assert "needs a key" in error("--host", "0.0.0.0")
