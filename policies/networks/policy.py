"""The network that teacher and student share: a point encoder, an MLP and a GRU."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from aerograsp.policies.config import Widths

from .estimator import ErrorEstimator
from .linear import Linear
from .normaliser import Normaliser
from .points import FEATURES, PointEncoder
from .recurrence import run_gru

TEACHER_CLOSES_BELOW = -0.2
_NO_RECURRENCE_BIAS = -1e4  # its sigmoid is exactly 0, and so is its gradient

Tensors = Mapping[str, Tensor]


@dataclass(frozen=True)
class InputTerm:
    """A policy's record of one observation term that it reads, other than its point cloud."""

    name: str
    key: str
    """The observation key that holds the term. Terms with one key are concatenated in order."""
    width: int
    shared: bool
    """Whether teacher and student both read it. The first shared key is the proprioception."""
    pose_columns: tuple[int, ...] = ()


def width_of(terms: Iterable[InputTerm]) -> int:
    return sum(term.width for term in terms)


def column_names(terms: Iterable[InputTerm]) -> list[str]:
    return [f"{term.name} {column}" for term in terms for column in range(term.width)]


class Policy(nn.Module, ABC):
    """Sequences are [rows, steps, ...]. `episode_starts` marks the steps at which an episode begins."""

    kind: ClassVar[str]
    cloud_keys: ClassVar[tuple[str, ...]]
    """The observation keys of the point cloud, with the points first."""
    exclusive_normaliser: ClassVar[str]
    """The name of the normaliser for the terms that only this kind of policy reads."""
    estimator: ErrorEstimator | None

    def __init__(
        self, terms: Sequence[InputTerm], estimator_outputs: int = 0, widths: Widths | None = None
    ) -> None:
        super().__init__()
        self.widths = widths = widths or Widths()
        self.actions = next(term.width for term in terms if term.name == "previous_action")
        """The number of actions. The last is the gripper's."""
        self.terms, self.estimator_outputs = tuple(terms), estimator_outputs
        self.exclusive_terms = [term for term in terms if not term.shared]
        self.own_keys = list(dict.fromkeys(term.key for term in self.exclusive_terms))
        self.shared_keys = list(dict.fromkeys(term.key for term in terms if term.shared))
        self.observation_keys = (self.shared_keys[0], *self.own_keys, *self.cloud_keys, *self.shared_keys[1:])
        """The only observation keys that the policy is ever given."""
        self.normalised = {
            f"scale_{key}": [term for term in terms if term.key == key] for key in self.shared_keys
        }
        self.normalised[self.exclusive_normaliser] = self.exclusive_terms
        """The terms of each normaliser, by its name."""
        for name, group in self.normalised.items():
            self.add_module(name, Normaliser(width_of(group)))
        self.scale_points = Normaliser(3)
        self.encoder = PointEncoder(*widths.encoder)
        self.scale_features = Normaliser(FEATURES)
        first, second = (
            Linear(FEATURES + width_of(terms) + estimator_outputs, widths.mlp),
            Linear(widths.mlp, widths.gru),
        )
        self.fusion = nn.Sequential(first, nn.ELU(inplace=True), second, nn.ELU(inplace=True))
        self.gru = nn.GRUCell(widths.gru, widths.gru)
        for layer in (first, second):
            nn.init.orthogonal_(layer.weight, 1.2)
            nn.init.zeros_(layer.bias)
        # The GRU keeps little of its state at first, so feed-forward control is learnt before recurrence.
        nn.init.constant_(self.gru.bias_hh[widths.gru : 2 * widths.gru], -2)

    @abstractmethod
    def encode(self, observation: Tensors) -> Tensor:
        """Return the pooled point features of single frames."""

    def exclusive_values(self, observation: Tensors) -> Tensor:
        """Return the terms that only this kind of policy reads, scaled."""
        values = torch.cat([observation[key] for key in self.own_keys], dim=-1)
        return self.get_submodule(self.exclusive_normaliser)(values)

    def encode_observation(self, observation: Tensors) -> Tensor:
        """Turn single frames into scaled vectors, which can be cached while the encoder is frozen."""
        proprioception, *others = (
            self.get_submodule(f"scale_{key}")(observation[key]) for key in self.shared_keys
        )
        features = self.scale_features(self.encode(observation))
        return torch.cat([proprioception, features, *others, self.exclusive_values(observation)], dim=-1)

    def input_names(self) -> list[str]:
        """Return a name for each column that `with_estimates` gives, such as `velocity 2`."""
        proprioception, *others = (column_names(terms) for terms in self.normalised.values())
        features = [f"point feature {i}" for i in range(FEATURES)]
        estimates = [f"estimate of error {i}" for i in range(self.estimator_outputs)]
        return [*proprioception, *features, *(name for names in others for name in names), *estimates]

    def initial_state(self, rows: int) -> Tensor:
        return torch.zeros(rows, self.widths.gru, device=self.gru.weight_hh.device)

    def new_estimator(self, errors: int, reads_exclusive_terms: bool) -> ErrorEstimator:
        """Make an estimator that reads the point features, the terms that follow them, and the pose."""
        proprioception, pose, first = self.normalised[f"scale_{self.shared_keys[0]}"], [], 0
        for term in proprioception:
            pose += [first + column for column in term.pose_columns]
            first += term.width
        end = FEATURES + width_of(term for term in self.terms if term.shared or reads_exclusive_terms)
        return ErrorEstimator([*range(first, end), *pose], errors)

    @abstractmethod
    def act(self, hidden_state: Tensor) -> Tensor:
        """Return the deterministic action, as the env takes it."""

    @property
    def uses_cameras(self) -> bool:
        """Whether the policy reads the cameras, as a student does."""
        return self.kind == "student"

    def trunk_matrices(self) -> list[Tensor]:
        """Return the weight matrices of the MLP, the GRU and the estimator's hidden layers."""
        layers = [self.fusion, self.gru]
        if self.estimator is not None:
            layers += [self.estimator.first, self.estimator.rest[:-1]]
        return [weight for layer in layers for weight in layer.parameters() if weight.ndim == 2]

    def freeze_encoder(self) -> None:
        self.encoder.requires_grad_(False)

    @torch.no_grad()
    def disable_recurrence(self) -> None:
        """Make the GRU ignore its previous hidden state. Training does not undo this."""
        self.gru.weight_hh.zero_().requires_grad_(False)
        self.gru.bias_hh[self.widths.gru : 2 * self.widths.gru] = _NO_RECURRENCE_BIAS

    def with_estimates(self, inputs: Tensor) -> Tensor:
        return inputs if self.estimator is None else torch.cat([inputs, self.estimator(inputs)], dim=-1)

    def unroll(self, inputs: Tensor, hidden_state: Tensor, episode_starts: Tensor) -> Tensor:
        """Return the hidden state after each step, given the hidden state before the first."""
        return run_gru(self.gru, self.fusion(self.with_estimates(inputs)), hidden_state, episode_starts)

    def unroll_batch(self, batch: Tensors) -> Tensor:
        """Unroll stored sequences, which hold either cached `inputs` or the observations."""
        episode_starts = batch["episode_starts"]
        if "inputs" in batch:
            inputs = batch["inputs"]
        else:
            frames = {name: batch[name].flatten(0, 1) for name in self.observation_keys}
            inputs = self.encode_observation(frames).unflatten(0, episode_starts.shape)
        return self.unroll(inputs, batch["initial_state"], episode_starts)
