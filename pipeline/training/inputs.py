"""A policy's input terms and normalisers, from the env's table of observation terms."""

from collections.abc import Collection

import numpy as np
import torch

from aerograsp.envs.config import EnvConfig
from aerograsp.envs.mdp.observation_term import ObservationTerm
from aerograsp.envs.mdp.observations import observation_terms
from aerograsp.envs.robot.model import Robot
from aerograsp.policies.networks.policy import InputTerm, Policy


def input_terms(env_config: EnvConfig, kind: str, optional: Collection[str] = ()) -> list[InputTerm]:
    """Return the terms that a teacher or a student reads. A student never gets a privileged term."""
    return [
        InputTerm(term.name, term.key, term.shape[0], term.visible_to == "both", term.pose_columns)
        for term in _terms(env_config).values()
        if term.visible_to in (kind, "both")
        and not term.is_point_cloud
        and (term.name in optional or not term.optional)
    ]


def set_normalisers(policy: Policy, env_config: EnvConfig, only_exclusive: bool = False) -> None:
    """Set the normalisers. With `only_exclusive`, those that a student copied from its teacher are kept."""
    terms, robot = _terms(env_config), Robot.of(env_config.robot)
    groups = {name: [terms[term.name] for term in group] for name, group in policy.normalised.items()}
    groups["scale_points"] = [terms[policy.cloud_keys[0]]]
    for name in [policy.exclusive_normaliser] if only_exclusive else groups:
        columns = zip(*(_scale_columns(term, robot) for term in groups[name]), strict=True)
        values = (torch.from_numpy(np.concatenate(parts)) for parts in columns)
        policy.get_submodule(name).load_state_dict(
            dict(zip(("scale", "centre", "gain", "compress"), values, strict=True))
        )


def _terms(env_config: EnvConfig) -> dict[str, ObservationTerm]:
    return {term.name: term for group in observation_terms(env_config).values() for term in group}


def _scale_columns(term: ObservationTerm, robot: Robot) -> list[np.ndarray]:
    scale = term.scale
    centre = scale.centre(robot) if callable(scale.centre) else scale.centre
    return [
        np.broadcast_to(value, term.shape[-1]) for value in (scale.spread, centre, scale.gain, scale.compress)
    ]
