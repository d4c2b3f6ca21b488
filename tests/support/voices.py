"""A fitted voice without the fitting."""

import dataclasses

import torch

from emosphere.modeling_adapter import adapter_shape, fingerprint_model


def adapted_voice(processor, model, seed=0, preset="reed"):
    adapter = 0.1 * torch.randn(adapter_shape(model.config), generator=torch.Generator().manual_seed(seed))
    return dataclasses.replace(processor.resolve_voice(preset), adapter=adapter, fitted_to=fingerprint_model(model))
