"""Fitting a policy's point encoder on single frames, so that it can be frozen and its features cached."""

from itertools import chain

import torch
from torch import Tensor

from aerograsp.pipeline.settings.schema import PerceptionFit
from aerograsp.policies.networks.normaliser import Normaliser
from aerograsp.policies.networks.points import FEATURES
from aerograsp.policies.networks.policy import Policy, Tensors

from . import process_group

# The features are scaled to this spread, since 128 correlated ones would otherwise swamp the other inputs.
_FEATURE_SPREAD = 0.05
_CALIBRATION_FRAMES, _CLOUDS_AT_ONCE = 2048, 32
_ACTIVITY_POINTS = 4


def fit_perception(policy: Policy, frames: Tensors, target: Tensor, fit: PerceptionFit) -> float:
    """Train the encoder to predict `target`, the teacher's scaled errors, and return the final loss."""
    device = policy.gru.weight_hh.device
    frames, target = {name: frames[name].to(device) for name in policy.observation_keys}, target.to(device)
    # A policy with no estimator gets a temporary one. It must not read the teacher's own terms, its target.
    head = policy.estimator or policy.new_estimator(target.shape[1], reads_exclusive_terms=False).to(device)
    policy.scale_features.load_state_dict(Normaliser(FEATURES).state_dict())

    parameters = [
        parameter.requires_grad_() for parameter in chain(policy.encoder.parameters(), head.parameters())
    ]
    optimiser = torch.optim.Adam(parameters, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, fit.learning_rate, total_steps=fit.updates + 20, pct_start=0.1, cycle_momentum=False
    )
    losses, slots = [], frames[policy.cloud_keys[0]].shape[1]
    for rows in torch.randint(len(target), (fit.updates, process_group.part(fit.batch_frames))):
        batch = {name: values[rows] for name, values in frames.items()}
        loss = head.loss(policy.encode_observation(batch), target[rows])
        # This penalty is a group lasso. It silences the units that do little, which then cost no compute.
        points = batch[policy.cloud_keys[0]][:, torch.randperm(slots)[:_ACTIVITY_POINTS]]
        activity = sum(layer.mean() for layer in policy.encoder.activity(policy.scale_points(points)))
        optimiser.zero_grad()
        (loss + fit.activity_weight * activity).backward()
        process_group.average([parameter.grad for parameter in parameters if parameter.grad is not None])
        optimiser.step()
        schedule.step()
        losses.append(loss.detach())
    policy.freeze_encoder()

    rows = torch.randint(len(target), (_CALIBRATION_FRAMES,))
    batch = {name: values[rows] for name, values in frames.items()}
    clouds = policy.scale_points(batch[policy.cloud_keys[0]]).split(_CLOUDS_AT_ONCE)
    layers = [
        torch.stack(parts).mean(dim=0) for parts in zip(*map(policy.encoder.activity, clouds), strict=True)
    ]
    process_group.average(layers)
    policy.encoder.disconnect_silent_units(layers)
    features, scaling = policy.encode(batch), policy.scale_features
    scaling.centre[:] = features.mean(dim=0)
    scaling.scale[:] = (features.std(dim=0) + 0.05) / _FEATURE_SPREAD
    final_loss = torch.stack(losses[-100:]).mean()
    process_group.average([scaling.centre, scaling.scale, final_loss])
    head.rescale_for_features(scaling.centre, scaling.scale)
    return float(final_loss)
