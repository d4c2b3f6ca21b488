"""The voices that a request can name: presets, OpenAI's names for them, the operator's, and uploads. Never a file."""

import contextlib
import io
import secrets
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import soundfile

from ..processing_audio import read_speech
from ..processing_emosphere import EmoSphereProcessor
from ..processing_encoders import Recording
from ..processing_voices import Voice
from ..synthesis.synthesizer import Synthesizer
from .errors import ApiError
from .settings import MOST_UPLOAD_CHANNELS, MOST_UPLOAD_SECONDS, VOICES_KEPT

OPENAI_VOICES = {
    "alloy": "willow",
    "ash": "reed",
    "ballad": "birch",
    "cedar": "slate",
    "coral": "hazel",
    "echo": "reed",
    "fable": "birch",
    "marin": "amber",
    "nova": "ivy",
    "onyx": "flint",
    "sage": "amber",
    "shimmer": "hazel",
    "verse": "slate",
}
UPLOAD_PREFIX = "voice_"


class SavedVoice(NamedTuple):
    file_name: str
    voice: Voice


def load_saved_voices(synthesizer: Synthesizer, files: Sequence[Path]) -> dict[str, SavedVoice]:
    """By name. One that the model cannot use stops the server from starting."""
    saved = {}
    for file in files:
        name = file.stem.strip().lower()
        if name in saved or name in synthesizer.processor.voices:
            raise ValueError(f"There is a voice called {name!r} already; rename {file}.")
        saved[name] = SavedVoice(file.name, Voice.load(file))
        try:
            synthesizer.plan("A", voice=saved[name].voice)
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None
    return saved


class Voices:
    """Uploads are never listed, so the random id that an uploader gets is the only way to one."""

    def __init__(self, presets: list[str], saved: Mapping[str, SavedVoice] | None = None) -> None:
        self.presets, self.saved = presets, saved or {}
        # A checkpoint with presets of other names shares OpenAI's names out among them.
        self.aliases = {
            alias: preset if preset in presets else presets[index % len(presets)]
            for index, (alias, preset) in enumerate(OPENAI_VOICES.items())
            if presets and alias not in (*presets, *self.saved)
        }
        self._uploads: OrderedDict[str, Voice] = OrderedDict()

    def find(self, name: str) -> str | Voice:
        name = name.strip().lower()
        if name in self._uploads:
            self._uploads.move_to_end(name)
            return self._uploads[name]
        if name in self.saved:
            return self.saved[name].voice
        if (preset := self.aliases.get(name, name)) in self.presets:
            return preset
        if name.startswith(UPLOAD_PREFIX):
            raise _no_such_upload(400)
        choices = ", ".join([*self.presets, *self.saved, *self.aliases, "or the id of an upload"])
        raise ApiError(400, "voice_not_found", f"There is no voice {name!r}. The choices are {choices}.", "voice")

    def add(self, voice: Voice) -> str:
        self._uploads[identifier := UPLOAD_PREFIX + secrets.token_hex(16)] = voice
        if len(self._uploads) > VOICES_KEPT:
            self._uploads.popitem(last=False)
        return identifier

    def remove(self, identifier: str) -> None:
        if self._uploads.pop(identifier, None) is None:
            raise _no_such_upload(404)


def _no_such_upload(status: int) -> ApiError:
    message = "There is no such uploaded voice. Uploads do not outlast the server, so upload it again."
    return ApiError(status, "voice_not_found", message, "voice")


def _check_header(data: bytes) -> None:
    """A few kilobytes can decode to hours, and the decoder stops at the length that the header gives."""
    # What is not audio is left to `read_speech`, which says so.
    with contextlib.suppress(soundfile.LibsndfileError), soundfile.SoundFile(io.BytesIO(data)) as sound:
        if sound.frames > MOST_UPLOAD_SECONDS * sound.samplerate:
            raise ValueError(f"The recording is over {MOST_UPLOAD_SECONDS} s long. Three to ten seconds work best.")
        if sound.channels > MOST_UPLOAD_CHANNELS:
            raise ValueError(f"The recording has {sound.channels} channels; send mono or stereo.")


def voice_from_upload(processor: EmoSphereProcessor, data: bytes) -> Voice:
    """What `processor.make_voice` gives, without leaving a client's recording in the processor's cache."""
    try:
        _check_header(data)
        speech = read_speech(data)
    except ValueError as error:
        raise ApiError(400, "invalid_audio", str(error), "audio_sample") from None
    return Voice.from_recordings([Recording(speech, processor.encoders)], processor.settings.encoder_name)
