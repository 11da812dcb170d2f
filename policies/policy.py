"""What teacher and student share: a point encoder, a 256-128 MLP and a GRU."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn

from .normaliser import Normaliser
from .points import FEATURES, PointEncoder
from .recurrence import run_gru

PROPRIOCEPTION, PRIVILEGED, QUALITY, GOAL = 26, 7, 10, 3
MEMORY = 128
FLIGHT_ARM = 7
TEACHER_CLOSES_BELOW = -0.2
_SHUT = -1e4  # its sigmoid is exactly 0, and so is its gradient

Tensors = Mapping[str, Tensor]


class Policy(nn.Module, ABC):
    """Sequences are [rows, steps, ...]. `starts` marks the steps at which an episode begins."""

    reads: tuple[str, ...]
    """The only observations that it is ever given."""
    cloud: ClassVar[str]
    """The one of them that holds its points."""

    def __init__(self, own_inputs: int, goal: bool) -> None:
        super().__init__()
        self.shared_inputs = PROPRIOCEPTION + FEATURES + GOAL * goal
        self.scale_goal = Normaliser(GOAL) if goal else None
        self.scale_proprioception = Normaliser(PROPRIOCEPTION)
        self.scale_points = Normaliser(3)
        self.encoder = PointEncoder()
        self.scale_features = Normaliser(FEATURES)
        first, second = nn.Linear(self.shared_inputs + own_inputs, 256), nn.Linear(256, MEMORY)
        self.fusion = nn.Sequential(first, nn.ELU(inplace=True), second, nn.ELU(inplace=True))
        self.gru = nn.GRUCell(MEMORY, MEMORY)
        for layer in (first, second):
            nn.init.orthogonal_(layer.weight, 1.2)
            nn.init.zeros_(layer.bias)
        # The update gate starts open: feed-forward control is learnt first, memory later.
        nn.init.constant_(self.gru.bias_hh[MEMORY : 2 * MEMORY], -2)

    @abstractmethod
    def encode(self, observation: Tensors) -> Tensor:
        """The pooled point features of single frames."""

    @abstractmethod
    def own_values(self, observation: Tensors) -> Tensor:
        """What only this kind of policy observes, scaled."""

    def perceive(self, observation: Tensors) -> Tensor:
        """Single frames as scaled vectors, which can be cached while the encoder is frozen."""
        parts = [
            self.scale_proprioception(observation["proprioception"]),
            self.scale_features(self.encode(observation)),
            *([self.scale_goal(observation["goal"])] if self.scale_goal else []),
            self.own_values(observation),
        ]
        return torch.cat(parts, dim=-1)

    @abstractmethod
    def act(self, memory: Tensor) -> Tensor:
        """The deterministic action, as the env takes it."""

    @property
    def sighted(self) -> bool:
        """Whether it sees through the cameras, as a student does."""
        return "points" in self.reads

    def freeze_encoder(self) -> None:
        self.encoder.requires_grad_(False)

    @torch.no_grad()
    def forget(self) -> None:
        """Cut the GRU's links to its last state. Training leaves them cut."""
        self.gru.weight_hh.zero_().requires_grad_(False)
        self.gru.bias_hh[MEMORY : 2 * MEMORY] = _SHUT

    def with_estimates(self, inputs: Tensor) -> Tensor:
        return inputs

    def recall(self, inputs: Tensor, memory: Tensor, starts: Tensor) -> Tensor:
        """The GRU's state after each step, from its state before the first."""
        return run_gru(
            self.gru, self.fusion(self.with_estimates(inputs).transpose(0, 1).contiguous()), memory, starts.T
        ).transpose(0, 1)

    def replay(self, batch: Tensors) -> Tensor:
        """`recall` for stored sequences, which hold either cached `inputs` or what the policy reads."""
        starts = batch["starts"]
        if "inputs" in batch:
            inputs = batch["inputs"]
        else:
            frames = {name: batch[name].flatten(0, 1) for name in self.reads}
            inputs = self.perceive(frames).unflatten(0, starts.shape)
        return self.recall(inputs, batch["memory"], starts)
