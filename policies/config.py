"""The sizes, loss weights and shipped policies that the settings refer to. This module needs no PyTorch."""

from dataclasses import dataclass, field
from pathlib import Path

from aerograsp.conf import setting

LOOK_AHEAD_STEPS = 3


def shipped_policies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("shipped").glob("*.safetensors"))}


@dataclass
class Widths:
    """The widths of the layers, which teacher and student share. The defaults are the paper's."""

    encoder: tuple[int, int] = setting((64, 128), at_least=32, at_most=1024)
    """The point encoder's two hidden layers, in multiples of 32. It gives 128 features."""
    mlp: int = setting(256, at_least=32, at_most=4096)
    """The layer that joins the point features and the state, in multiples of 32."""
    gru: int = setting(128, at_least=64, at_most=1024)
    """The GRU's hidden state, in multiples of 64."""

    def suit_kernels(self) -> bool:
        """Say whether the compiled kernels' tiles divide the widths, and whether those are within bounds."""
        within = (
            min(*self.encoder, self.mlp, self.gru) > 0
            and max(*self.encoder, self.gru) <= 1024
            and self.mlp <= 4096
        )
        return within and not any(width % 32 for width in (*self.encoder, self.mlp)) and not self.gru % 64


@dataclass
class ImitationWeights:
    """The weights of the imitation losses. The defaults are the paper's for its consolidation stage."""

    action: float = 1.0
    """The weight of the loss on the flight and arm actions."""
    action_change: float = 0.2
    """The weight of the loss on the change of those actions from step to step."""
    gripper: float = 0.5
    """The weight of the loss on closing the gripper."""
    error: float = 1.0
    """The weight of the auxiliary loss on the position error."""
    estimate: float = 0.0
    """The weight of the loss that keeps training the single-frame estimator."""
    drift: float = 0.0
    """The weight of the auxiliary loss on the velocity estimate's bias. At 0 there is no such output."""
    channels: list[float] = field(default_factory=lambda: [4.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0])
    """The weight of each action within the action loss."""
    positive_closure: float = 3.0
    """The weight of a label that says to close, against one that says not to."""
    error_scale_per_m: float = 20.0
    """The factor on the position error within its loss."""
