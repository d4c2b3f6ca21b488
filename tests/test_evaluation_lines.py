"""The control and factorial commands, on the starter and on other systems."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from scipy import stats

from emosphere.evaluation import subject_server
from emosphere.evaluation.control_tasks import TASKS, Benchmark
from emosphere.evaluation.emotion_scores import EmotionScale
from emosphere.evaluation.judges import Judges
from emosphere.evaluation.lines import Line
from emosphere.evaluation.subject_server import SpeechServer
from emosphere.synthesis.instructions import parse_instruction
from support.studies import evaluate, results_in, rows_of, speech_server, wav
from support.synthetic_speech import RATE, vowel, write_esd
from support.voices import adapted_voice

CHEAP = ["--judges", "none", "--device", "cpu"]
STUDY = """
control = true
[set]
emotion = "happy"
duration = 1.6
[factors]
pitch = [0, 4]
text = ["We can take the early train.", "(very happy) We can take the early train."]
"""
ELSEWHERE = (
    '[set]\ntext = "Go on."\nemotion = "sad"\n[factors]\nvoice = ["low", "high"]\ninstruction = ["", "Be slow."]'
)
LINE = Line("a", "Go on.", {})
KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subject_server, "WAITS", (0, 0))
    (tmp_path / "ours.toml").write_text(STUDY)
    (tmp_path / "theirs.toml").write_text(ELSEWHERE)
    return tmp_path


@pytest.fixture
def corpus(folder):
    for speaker in (0, 1):
        for emotion, hertz in (("happy", 260), ("sad", 110)):
            (folder / f"corpus/s{speaker}/{emotion}").mkdir(parents=True)
            soundfile.write(folder / f"corpus/s{speaker}/{emotion}/a.wav", vowel(hertz + 9 * speaker, 0.6), RATE)
    rows = [
        f"s{speaker}/{emotion}/a.wav,Ah.,s{speaker},{emotion}" for speaker in (0, 1) for emotion in ("happy", "sad")
    ]
    (folder / "corpus/metadata.csv").write_text("\n".join(["file_name,text,speaker,emotion", *rows]))


def test_a_saved_probe_judges_the_esd_study(folder, corpus, capsys):
    assert not evaluate("probe", "corpus", "-o", "fitted")
    caveat = capsys.readouterr().out.splitlines()[-1]
    pairs = write_esd(folder / "esd", [("0011_000701", "0011_000702")])
    shutil.copy(folder / "corpus/s0/happy/a.wav", folder / "corpus/0011_000701.wav")
    assert not evaluate("esd", "esd", "--pairs", pairs, *CHEAP, "--judge=probe=fitted", "--audio=corpus")
    table = results_in(folder / "esd-results")["tables"][0]
    assert caveat in table["columns"]["probe_eca"] and table["rows"][0]["probe_eca"]["value"] == 100


def test_a_percentile_is_among_the_corpus_that_is_named(folder, corpus):
    scale = EmotionScale(Judges("none", {"probe": "corpus"}), folder / "corpus")
    between = np.sort(scale.corpus["happy"])[2:].mean()
    assert scale.placed({"probe_scores": {"happy": between, "sad": 0}}, "happy")["emotion_percentile"] == 75
    assert not np.allclose(np.sort(scale.corpus["happy"]), np.sort(scale.probe.corpus_scores[:, 0]))


def test_a_factorial_study_of_the_starter(folder, corpus):
    (folder / "mine.py").write_text("def asked(samples, rate, line):\n    return line.options['pitch'] * rate / 16000")
    assert not evaluate("factorial", "ours.toml", *CHEAP, "--judge", "probe=corpus", "--scorer", "mine.py:asked")

    results = results_in(folder / "factorial-results")
    (pitch,) = rows_of(results, "Main effects", factor="pitch")
    assert pitch["pitch"]["value"] == pytest.approx(4, abs=0.7) and pitch["scorer_asked"]["value"] == 4
    assert pitch["wer"] is None
    off = [item for item in results["items"] if item["levels"]["conditioning"] == "off"]
    assert off[1]["pitch"] == pytest.approx(off[0]["pitch"], abs=0.05), "an emotion in the markup is off too"
    assert rows_of(results, "Control block: what", within="all")[0]["pitch"]["low"] > 1
    assert max(item["duration_error"] for item in results["items"]) < 0.15
    ranks = stats.rankdata([item["probe_scores"]["happy"] for item in results["items"]])
    assert [item["emotion_rank"] for item in results["items"]] == pytest.approx(100 * (ranks - 0.5) / 8)
    titles = [title for table in results["tables"] for key, title in table["columns"].items() if "emotion_" in key]
    assert titles and all("% right on held-out speakers" in title for title in titles)


def test_a_line_that_cannot_be_spoken_stops_the_study_before_it_starts(folder, capsys):
    (folder / "ours.toml").write_text(STUDY.replace("[0, 4]", "[0, 40]"))
    assert evaluate("factorial", "ours.toml", *CHEAP) == 1
    assert "pitch 40" in capsys.readouterr().err and not (folder / "factorial-results").exists()


def test_a_voice_that_was_fitted_again_is_not_mixed_into_a_run(starter, capsys):
    arguments = ("control", *CHEAP, "--task", "rate", "--sentences", 1, "--voice", "me.voice")
    adapted_voice(*starter).save("me.voice")
    assert not evaluate(*arguments) and not evaluate(*arguments)
    adapted_voice(*starter, seed=1).save("me.voice")
    assert evaluate(*arguments) == 1 and "fitted_voices" in capsys.readouterr().err


def test_a_later_release_finishes_and_reports_a_run(folder, monkeypatch):
    arguments = ("control", *CHEAP, "--task", "rate", "--sentences", 1, "--batch-size", 1)
    monkeypatch.setattr("emosphere.evaluation.study.version", lambda _: "1.0")
    assert not evaluate(*arguments)
    before = results_in(folder / "control-results")
    next((folder / "control-results/items").glob("*.json")).unlink()
    monkeypatch.setattr("emosphere.evaluation.study.version", lambda _: "2.0")
    assert not evaluate(*arguments)
    after = results_in(folder / "control-results")
    assert after["tables"] == before["tables"] and {one["emosphere"] for one in after["hardware"]} == {"1.0", "2.0"}


def test_every_instruction_of_the_benchmark_is_understood():
    instructions = {line.options.get("instruction") for line in Benchmark(TASKS, [], None, 0).lines} - {None}
    assert len(instructions) > 80 and all(any(vars(parse_instruction(one)).values()) for one in instructions)


def test_the_starter_follows_rate_and_emphasis(folder):
    assert not evaluate("control", *CHEAP, "--task", "rate", "--task", "emphasis", "--sentences", 1)
    results = results_in(folder / "control-results")
    assert rows_of(results, "Are the levels", task="rate")[0]["ordered"]["value"] == 100
    (stress,) = rows_of(results, "Emphasis")
    assert stress["pitch"]["value"] > 2 and stress["level"]["value"] > 2 and stress["length"]["value"] > 15


def test_the_benchmark_tells_a_control_that_works_from_one_that_does_nothing(folder, monkeypatch):
    def answer(body):
        semitones = parse_instruction(body.get("instructions", "")).pitch or 0
        return 200, wav({"low": 110, "high": 240}[body["voice"]] * 2 ** (semitones / 12)), {}

    monkeypatch.setenv("MY_KEY", KEY)
    chosen = ["--task=pitch", "--task=rate", "--task=emotion", "--voice=low", "--voice=high", "--sentences=2"]
    with speech_server(answer) as (address, requests):
        server = ["--server", address, "--api-key-env", "MY_KEY"]
        assert not evaluate("control", *CHEAP, *chosen, *server, "--judge", "resemblyzer=Resemblyzer")
    results = results_in(folder / "control-results")
    orders = {row["task"]: row for row in rows_of(results, "Are the levels") if row["ordered"]}
    assert [orders[task]["ordered"]["value"] for task in ("pitch", "rate", "emotion: sad")] == [100, 0, 0]
    assert all(row["own"]["value"] > 0.999 > row["nearest_other"]["value"] for row in rows_of(results, "Voice drift"))
    assert {request[:2] for request in requests} == {("/v1/audio/speech", f"Bearer {KEY}")}
    assert len(requests) == len(results["items"])
    assert not [path for path in folder.rglob("*.*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_study_resumes_where_its_server_failed(folder, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    statuses = iter([200, 429, 200, 400, 200, 200])
    with speech_server(lambda _: (next(statuses), wav(), {})) as (address, requests):
        command = ["factorial", "theirs.toml", *CHEAP, "--server", address, "--model", "theirs", "--batch-size", 1]
        assert [evaluate(*command), evaluate(*command)] == [1, 0]
    assert len(requests) == 6 and len(results_in(folder / "factorial-results")["items"]) == 4
    assert {(key, body["model"], body["instructions"]) for _, key, body in requests} == {
        (None, "theirs", "Speak in a sad tone."),
        (None, "theirs", "Speak in a sad tone. Be slow."),
    }


def test_a_redirect_is_not_followed():
    with (
        speech_server(lambda _: (200, wav(), {})) as (other, reached),
        speech_server(lambda _: (307, b"", {"Location": f"{other}/audio/speech"})) as (address, _),
        pytest.raises(OSError, match="redirect"),
    ):
        SpeechServer(address, key=KEY).speak([LINE])
    assert not reached


@pytest.mark.parametrize(
    "answer, message",
    [
        ((401, f"bad key\n{KEY}".encode(), {}), r"401: bad key \[key\]$"),
        ((200, b"<html>", {}), "no usable audio"),
        ((200, b"RIFF", {"Content-Length": 99}), "cut short"),
    ],
)
def test_a_wrong_answer_is_named(answer, message):
    with speech_server(lambda _: answer) as (address, _), pytest.raises(OSError, match=message):
        SpeechServer(address, key=KEY).speak([LINE])


def test_a_setting_that_a_server_cannot_be_sent_is_refused(capsys):
    with speech_server(lambda _: (200, wav(), {})) as (address, requests):
        assert evaluate("factorial", "ours.toml", *CHEAP, "--server", address) == 1
    assert "cannot be sent this pitch" in capsys.readouterr().err and not requests


def test_a_folder_of_clips_is_scored_from_the_list_of_lines(folder, capsys):
    assert not evaluate("factorial", "theirs.toml", "--lines", "lines.jsonl")
    *lines, last = map(json.loads, (folder / "lines.jsonl").read_text().splitlines())
    (folder / "audio").mkdir()
    for line in lines:
        (folder / f"audio/{line['id']}.wav").write_bytes(wav({"low": 100, "high": 200}[line["voice"]]))
    command = ["factorial", "theirs.toml", *CHEAP, "--audio", "audio"]
    assert evaluate(*command) == 1 and f"lacks 1 of 4 recordings: {last['id']}" in capsys.readouterr().err
    soundfile.write(folder / f"audio/{last['id']}.flac", np.zeros(100), 44100)
    assert not evaluate(*command)
    results = results_in(folder / "factorial-results")
    assert rows_of(results, "Main effects", factor="voice")[0]["pitch"]["value"] == pytest.approx(12, abs=0.2)
    assert any("No pitch was found in 1 of" in note for note in results["notes"])
