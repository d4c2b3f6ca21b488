import copy

import numpy as np
import pytest
import soundfile
import torch

from emosphere.synthesis.loading import load_pair
from emosphere.training.batches import pad
from emosphere.training.corpus import read_corpus
from emosphere.training.fine_tuning import Setup, add_prominence
from emosphere.training.fitting import STYLE_INPUTS
from emosphere.training.inversion import Evidence, descend
from emosphere.training.labelling import label
from emosphere.training.prominence_search import weigh_prominence
from emosphere.training.self_learning import Loop, has_stalled
from emosphere.training.trainer import Schedule
from support.synthetic_speech import vowel
from support.training import PITCHES, write_miniature, write_vowels


@pytest.fixture(scope="module")
def setup(tmp_path_factory, processor):
    folder = tmp_path_factory.mktemp("labelling")
    return Setup(write_miniature(folder / "base", processor), fit_sampler=False, cache=folder / "cache", device="cpu")


def test_descent_finds_a_mixture_and_the_nearest_corner():
    targets = torch.tensor([[0.7, 0.3, 0.0], [0.0, -1.0, 2.0]])
    found = descend(lambda shares: (shares - targets).square().sum(), torch.full((2, 3), 1 / 3), 30)
    assert torch.allclose(found, torch.tensor([[0.7, 0.3, 0], [0, 0, 1]]), atol=0.05)


def test_rounds_stop_when_accuracy_no_longer_rises():
    assert not has_stalled([0.5, 0.6], 1) and has_stalled([0.5, 0.6, 0.6], 1) and not has_stalled([0.6, 0.5], 2)


def test_labels_review_and_final_training(setup, tmp_path):
    data, out = write_vowels(tmp_path / "data", 16, labelled=8), tmp_path / "out"
    loop = Loop(rounds=3, round_steps=40)
    report = label(data, out, loop, None, setup)
    assert report["rows"] == {"seed": 6, "held_out": 2, "model_labelled": 8}
    assert report["held_out_accuracy"] == [1, 1] and report["rounds_used"] == 2
    assert all(row.emotion == list(PITCHES)[int(row.path.stem) % 2] for row in read_corpus(out / "pass-1").rows)

    sheet = out / "pass-1/review.csv"
    sheet.write_text("file_name,suggested,correction\n8.wav,neutral,exited\n")
    with pytest.raises(ValueError, match="line 2 has 'exited'"):
        label(data, out, loop, None, setup)
    sheet.write_text(verdicts := "file_name,suggested,correction\n8.wav,neutral,Excited\n9.wav,excited,ok\n")
    report = label(data, out, loop := Loop(rounds=1, round_steps=2), None, setup)
    assert (report["accepted_uncorrected"], report["corrected"], report["rows"]["seed"]) == (1, 1, 8)
    assert {row.path.name: row.emotion for row in read_corpus(out / "pass-2").rows}["8.wav"] == "excited"
    assert label(data, out, loop, Schedule(steps=1, batch_size=2), setup) == report
    assert "excited" in load_pair(out / "pass-2/model", "cpu")[0].emotions
    assert sheet.read_text() == verdicts and not (out / "pass-3").exists()


def test_prominence_goes_through_the_loop_into_a_model_that_takes_it(setup, tmp_path):
    lines = ["file_name,text,prominence"]
    for index in range(12):
        parts = [vowel(260 if place == index % 2 else 110, 0.3, seed=index) for place in range(2)]
        soundfile.write(tmp_path / f"{index}.wav", np.concatenate(parts), 16000)
        lines.append(f"{index}.wav,Go on.,{['go', 'on'][index % 2] if index < 8 else ''}")
    (tmp_path / "metadata.csv").write_text("\n".join(lines))
    report = label(tmp_path, tmp_path / "out", Loop("prominence", 1, 200), Schedule(steps=2, batch_size=2), setup)
    assert [guess["label"] for guess in report["labels"].values()] == ["go", "on"] * 2
    processor, model = load_pair(tmp_path / "out/pass-1/model", "cpu")
    plain, unstressed, stressed = (
        model(**processor("Go on.", prominence=values)).prior for values in (None, [0, 0], [1, 0])
    )
    assert torch.equal(plain, unstressed) and not torch.equal(plain, stressed)
    assert model.generate(**processor(["Go on.", "No."], prominence=[[1, 0], None]), seed=0).audio_lengths.all()


def test_inversion_recovers_the_stressed_words_of_loud_long_and_short_lines_in_one_batch(starter):
    processor, model = starter[0], copy.deepcopy(starter[1])
    add_prominence(model)
    # One step of training, towards words that are louder and longer.
    plain, vectors = model(**processor("Go on.", prominence=[1, 1])), model.text_encoder.prominence
    (slope,) = torch.autograd.grad(plain.prior.mean() + plain.log_durations.mean(), vectors)
    vectors.data = 0.4 * slope / slope.square().sum(1, keepdim=True)
    lines = {
        "She left the blue mug on the shelf beside our kitchen window.": [3, 4, 11],
        "Not this one.": [1],
        "Go.": [],
    }
    ids, mels, numbers = [], [], []
    for text, stressed in lines.items():
        written = processor.transcribe(text)
        inputs = processor(text, prominence=[float(place in stressed) for place in range(len(written.words))])
        ids.append(written.ids)
        encoded = model(**inputs)
        mels.append(encoded.prior[0].repeat_interleave(encoded.log_durations[0].exp().ceil().long(), 0) + 0.5)
        numbers.append(written.per_token(range(1, len(written.words) + 1)))
    inputs = processor(list(lines))
    style, evidence = model.style_encoder(*map(inputs.get, STYLE_INPUTS)), Evidence.of(ids, mels, model.device)
    gains = weigh_prominence(model, evidence, style, pad(numbers, model.device)[0].long())
    # A stressed word's neighbour may gain a little too.
    assert sorted(gains[0].topk(3).indices.tolist()) == [3, 4, 11] and (gains[0, [3, 4, 11]] > 0).all()
    assert (gains[1:] > 0).nonzero().tolist() == [[0, 1]]


def test_the_prominence_input_leaves_a_checkpoint_as_it_was(setup):
    processor, model = load_pair(setup.model, "cpu")
    before, stressed = model.generate(**processor("Go on."), seed=0), processor("Go on.", prominence=[0, 1])
    with pytest.raises(ValueError, match="not trained with word prominence"):
        model.generate(**stressed)
    with pytest.raises(ValueError, match="1 values for 2 words"):
        processor("Go on.", prominence=[1])
    add_prominence(model)
    assert torch.equal(model.generate(**stressed, seed=0).spectrogram, before.spectrogram)
