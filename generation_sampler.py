"""A checkpoint's sampler: the settings in generation_config.json, and running them on an estimator."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .checking_values import check_number, check_whole_number
from .generation_solvers import FittedSolver, Velocity, adams_bashforth, equal_times, euler, mix_velocities
from .modeling_flow import Estimator, round_up_frames
from .saving_files import check_format_version

GENERATION_CONFIG_NAME = "generation_config.json"
FORMAT_VERSION = 1
SOLVERS = ("euler", "adams", "fitted")
USUAL_STEPS = {"euler": 100, "adams": 10}
MOST_STEPS = 1000


@dataclass
class SamplerConfig:
    """The defaults of `generate`. As built with no arguments, it is the authors' sampler."""

    solver: str = "euler"
    num_steps: int = 100
    temperature: float = 1.0
    guidance_scale: float = 0.0
    fitted_solver: FittedSolver | None = None

    def __post_init__(self) -> None:
        if self.solver not in SOLVERS:
            raise ValueError(f"solver must be one of {', '.join(SOLVERS)}, not {self.solver!r}.")
        self.num_steps = check_whole_number("num_steps", self.num_steps, 1, MOST_STEPS)
        self.temperature = check_number("temperature", self.temperature, 0, 2)
        self.guidance_scale = check_number("guidance_scale", self.guidance_scale, 0, 10)
        if self.solver == "fitted":
            if self.fitted_solver is None:
                raise ValueError('This checkpoint has no fitted solver; use solver="adams" or "euler".')
            if self.num_steps != len(self.fitted_solver.times) or self.guidance_scale:
                raise ValueError(
                    f"The fitted solver takes {len(self.fitted_solver.times)} steps and no guidance; "
                    'use solver="adams" or "euler" for other settings.'
                )

    def override(
        self, solver: str | None, num_steps: int | None, temperature: float | None, guidance_scale: float | None
    ) -> "SamplerConfig":
        """These settings with the given ones in their place. A solver or step count left open is chosen to suit."""
        guidance_scale = self.guidance_scale if guidance_scale is None else guidance_scale
        if solver is None:
            unfitted = self.solver == "fitted" and (guidance_scale or num_steps not in (None, self.num_steps))
            solver = "adams" if unfitted else self.solver
        if num_steps is None:
            fitted_steps = len(self.fitted_solver.times) if self.fitted_solver else 1
            num_steps = self.num_steps if solver == self.solver else USUAL_STEPS.get(solver, fitted_steps)
        temperature = self.temperature if temperature is None else temperature
        return SamplerConfig(solver, num_steps, temperature, guidance_scale, self.fitted_solver)

    @property
    def times(self) -> tuple[float, ...]:
        if self.solver == "fitted" and self.fitted_solver:
            return tuple(self.fitted_solver.times)
        return equal_times(self.num_steps)

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "SamplerConfig":
        values = dict(values)
        check_format_version(values.pop("format_version", None), FORMAT_VERSION, GENERATION_CONFIG_NAME)
        if unknown := sorted(values.keys() - {field.name for field in dataclasses.fields(cls)}):
            raise ValueError(f"{GENERATION_CONFIG_NAME} has unknown settings: {', '.join(unknown)}.")
        if values.get("fitted_solver"):
            values["fitted_solver"] = FittedSolver(**values["fitted_solver"])
        return cls(**values)


def velocity_field(
    estimator: Estimator,
    shifts: Tensor,
    prior: Tensor,
    style: Tensor,
    lengths: Tensor,
    guidance_scale: float = 0.0,
    ragged: bool = True,
    adapter: Tensor | None = None,
) -> Velocity:
    """The estimator as a solver sees it. `shifts` (steps, stages, size) is the time embedding of each evaluation."""
    if not guidance_scale:
        conditioning = estimator.condition(prior, style, lengths, ragged, adapter)
        return lambda state, step: estimator(state, conditioning, shifts[step : step + 1])

    average = (prior.sum(1, keepdim=True) / round_up_frames(lengths)[:, None, None]).expand_as(prior)
    adapter = None if adapter is None else torch.cat([adapter, adapter])
    both = estimator.condition(torch.cat([prior, average]), style.repeat(2, 1), lengths.repeat(2), ragged, adapter)

    def guided(state: Tensor, step: int) -> Tensor:
        with_text, without_text = estimator(state.repeat(2, 1, 1), both, shifts[step : step + 1]).chunk(2)
        return with_text + guidance_scale * (with_text - without_text)

    return guided


def sample(sampler: SamplerConfig, velocity: Velocity, noise: Tensor, prior: Tensor) -> Tensor:
    """Standard normal noise and the prior, both (batch, frames, 80) -> a log mel of that shape."""
    noise = noise * sampler.temperature
    if sampler.solver == "fitted" and sampler.fitted_solver:
        return mix_velocities(velocity, noise, prior, sampler.fitted_solver.weights)
    return (euler if sampler.solver == "euler" else adams_bashforth)(velocity, noise, sampler.num_steps)
