"""The requests and responses, from which the OpenAPI description is made."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..generation_loudness import DEFAULT_LOUDNESS, LOUDNESS_RANGE
from ..modeling_emosphere import SPEED_RANGE
from ..synthesis.controls import PITCH_RANGE
from .settings import MOST_CHARACTERS

MODEL_ID = "emosphere"

Name = Annotated[str, Field(max_length=200)]
Blend = Annotated[dict[Name, Annotated[float, Field(ge=0, le=100)]], Field(max_length=16)]
Angles = Annotated[list[float], Field(min_length=2, max_length=2)]
Octant = Literal["I", "II", "III", "IV", "V", "VI", "VII", "VIII"]


class VoiceId(BaseModel):
    id: Name


class _Request(BaseModel):
    model_config = ConfigDict(
        extra="allow",
        strict=True,
        allow_inf_nan=False,
        json_schema_extra={"examples": [{"input": "We won the match!", "voice": "hazel", "emotion": "happy"}]},
    )

    input: str = Field(min_length=1, max_length=MOST_CHARACTERS, description="English text.")
    model: Name = Field(MODEL_ID, description="Any name gets the one model that is loaded.")
    voice: Name | VoiceId | None = Field(None, description="A preset, one of OpenAI's names, or an upload's id.")
    instructions: str | None = Field(
        None, max_length=MOST_CHARACTERS, description="Free text. What has no effect is named in X-EmoSphere-Ignored."
    )
    speed: float = Field(1.0, ge=SPEED_RANGE[0], le=SPEED_RANGE[1])
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] = Field(
        "mp3", description="pcm is 16-bit little-endian mono, with no header."
    )
    sample_rate: Literal[8000, 16000, 24000, 48000] = Field(24000, description="The model speaks at 16000.")
    emotion: Name | Blend | None = Field(None, description="neutral, angry, happy, sad, surprise, or their shares.")
    intensity: Annotated[float, Field(ge=0, le=1)] | Literal["weak", "medium", "strong"] | None = None
    style: Octant | Angles | None = Field(None, description="An octant, or [elevation, azimuth] in radians.")
    pitch: float = Field(0.0, ge=PITCH_RANGE[0], le=PITCH_RANGE[1], description="Semitones.")
    loudness: float = Field(DEFAULT_LOUDNESS, ge=LOUDNESS_RANGE[0], le=LOUDNESS_RANGE[1], description="LUFS.")
    seed: int | None = Field(None, ge=0, lt=2**63, description="Repeats a take; X-EmoSphere-Seed gives the one used.")
    markup: bool = Field(False, description="Obey SSML, and directions such as (very sad) or [pause 1s], in the input.")


class SpeechRequest(_Request):
    stream_format: Literal["audio", "sse"] = "audio"
    stream: bool = Field(True, description="False sends one finished file, whose header holds its length.")


class TimedSpeechRequest(_Request):
    pitch_curve: bool = Field(False, description="Also measure the pitch of the result.")


AnySpeechRequest = SpeechRequest | TimedSpeechRequest


class PitchCurve(BaseModel):
    times: list[float] = Field(description="Seconds, for voiced frames only.")
    hertz: list[float]


class TimedSpeech(BaseModel):
    timings: dict[str, Any] = Field(description="text, seed, duration, segments, words with their phones, visemes.")
    srt: str
    vtt: str
    pitch_curve: PitchCurve | None
    audio: str = Field(description="The audio file, in base64.")


class Model(BaseModel):
    id: str = MODEL_ID
    object: Literal["model"] = "model"
    created: int
    owned_by: str = MODEL_ID
    checkpoint: str | None = Field(description="The Hub id or folder name given to --model; null for the starter.")
    emotions: dict[str, Octant | None] = Field(description="Each emotion, and its usual octant.")


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]


class Voice(BaseModel):
    id: str
    object: Literal["audio.voice"] = "audio.voice"
    name: str


class PresetVoice(Voice):
    aliases: list[str]
    is_default: bool
    file_name: str | None = Field(description="That of a saved voice given to --voice; null for a preset.")


class UploadedVoice(Voice):
    type: Literal["audio_sample"] = "audio_sample"
    created_at: int


class VoiceList(BaseModel):
    object: Literal["list"] = "list"
    data: list[PresetVoice]


class DeletedVoice(BaseModel):
    id: str
    object: Literal["audio.voice.deleted"] = "audio.voice.deleted"
    deleted: bool = True


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    requests: int = Field(description="In progress now.")
    max_requests: int
    phrases: int = Field(description="Spoken since the start.")
    batches: int


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class Error(BaseModel):
    error: ErrorDetail
