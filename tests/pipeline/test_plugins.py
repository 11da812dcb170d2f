import pickle
from pathlib import Path

import numpy as np
import pytest

from aerograsp.envs.mdp.actions import DEFAULT_HOVER_ACTION
from aerograsp.envs.vector import GraspVectorEnv
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.settings.load import load_settings
from aerograsp.pipeline.stages.stage import Stage
from aerograsp.pipeline.tune.plans import Recipes

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_task.yaml"
IMPORTS = "import numpy as np\nfrom aerograsp.envs.plugins import Pose, potential, start, term\n"


def with_plugin(folder, source, *args):
    (path := folder / "à moi.py").write_bytes((IMPORTS + source).replace("\n", "\r\n").encode("utf-8-sig"))
    (folder / "mine.yaml").write_text(f"plugins: [{path.name}]")
    return load_settings(args, [folder / "mine.yaml"])


def test_the_examples_term_and_start_do_what_they_say_and_are_logged_by_name():
    world = pickle.loads(pickle.dumps(Recipes.of(load_settings([], [EXAMPLE])).teacher["gentle"].env_config))
    env = GraspVectorEnv(40, world)
    env.reset(seed=0)
    offsets = env.simulation.now.state.tool - env.simulation.now.state.object
    env.simulation.world.base_qvel[:, :3] = [0, 0.5, 0]
    env.advance(np.tile(DEFAULT_HOVER_ACTION, (40, 1)))
    env.simulation.log.finish(np.arange(40), np.zeros(40, int))
    log = env.simulation.log.drain()
    above = offsets[log["start"] == "from_above"]
    assert 12 < len(above) < 28 and set(log["start"]) == {"normal", "from_above"}
    assert (above >= [-0.3, -0.1, 0.3]).all() and (above <= [-0.1, 0.1, 0.5]).all()
    assert log["reward/speeding"] == pytest.approx(-2 * 0.2, abs=0.002)


def test_an_own_potential_pays_its_increase(tmp_path):
    source = "@potential\ndef height(now): return now.state.base[:, 2]"
    env = GraspVectorEnv(
        1, Recipes.of(with_plugin(tmp_path, source, "teacher.reward.height=3")).teacher["full"].env_config
    )
    env.reset(seed=0)
    before = env.simulation.now.state.base[0, 2]
    for _ in range(10):
        env.advance(np.array([[0.5, 0, 0, 0, 0, 0, 0, 1]]))
    env.simulation.log.finish(np.arange(1), np.zeros(1, int))
    assert env.simulation.log.drain()["reward/height"][0] == pytest.approx(
        3 * (env.simulation.now.state.base[0, 2] - before)
    )


def test_an_edit_trains_again_only_the_stages_that_use_the_plugin(tmp_path):
    keys = []
    for value in (1, 2):
        settings = with_plugin(
            tmp_path, f"@term\ndef mine(now): return {value}", "teacher.stages.full.reward.mine=1"
        )
        keys.append(
            [Stage("teacher", n, 0, Recipes.of(settings).teacher[n], {}).key for n in ("bridge", "full")]
        )
    assert keys[0][0] == keys[1][0] and keys[0][1] != keys[1][1]


TERM, START = "teacher.reward.mine=1", "teacher.stages.full.starts.own.mine=1"


@pytest.mark.parametrize(
    ("source", "word", "reason"),
    [
        (
            "@term\ndef mine(now): return now.state.tilt * np.nan",
            TERM,
            "the reward term mine gave .* not finite",
        ),
        (
            "@potential\ndef mine(now): return np.where(now.state.tilt, np.inf, 0)",
            TERM,
            "term mine gave .* not finite",
        ),
        ("@term\ndef mine(now): return now.state.base", TERM, "the reward term mine must give numbers"),
        ("@term\ndef mine(now): return now.speed", TERM, "the reward term mine raised AttributeError"),
        ("@term\ndef mine(now): pass", TERM, "the reward term mine gave .* not finite"),
        ("@term\ndef hold(now): return 1", TERM, "must rename hold"),
        ("def mine(now): return 1", TERM, "marks no function"),
        ("def mine(now) return 1", TERM, "à moi.py raised SyntaxError.*line 3"),
        ("@term\ndef other(now): return 1", TERM, "unknown reward term 'mine'.*other"),
        ("@start\ndef mine(draws): return draws", START, "the start mine must return a Pose"),
        ("@start\ndef mine(draws): return Pose([0, np.nan, 1])", START, "the start mine .* not finite"),
        ("@start\ndef other(draws): return Pose(0)", START, r"names 'mine'; the plugins offer \['other'\]"),
    ],
)
def test_a_faulty_plugin_is_named_before_any_training(tmp_path, source, word, reason):
    with pytest.raises(BadInput, match=reason):
        with_plugin(tmp_path, source, word)


@pytest.mark.parametrize(("weight", "kept"), [(-3, True), (3, False)])
def test_a_crash_takes_back_what_a_potential_earned_and_refunds_nothing(tmp_path, weight, kept):
    source = "@potential\ndef height(now): return now.state.base[:, 2]"
    settings = with_plugin(tmp_path, source, f"teacher.reward.height={weight}")
    env = GraspVectorEnv(1, Recipes.of(settings).teacher["full"].env_config)
    env.reset(seed=0)
    env.simulation.world.base_qpos[0, 2] += 1
    env.advance(DEFAULT_HOVER_ACTION[None])
    env.simulation.world.base_qpos[0, 3:7] = [0, 1, 0, 0]  # upside down
    assert env.advance(DEFAULT_HOVER_ACTION[None]).done[0]
    assert env.simulation.log.drain()["reward/height"][0] == pytest.approx(weight * kept, abs=0.05)
