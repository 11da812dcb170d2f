import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from aerograsp.pipeline.cli import main
from aerograsp.pipeline.commands.invocation import resolve
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.settings.declarations import DECLARATIONS
from aerograsp.pipeline.settings.load import load_settings, read_user_file
from aerograsp.pipeline.settings.reference import reference_page
from aerograsp.pipeline.tune.plans import Recipes

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ("teach", ["teach", "pipeline"]),
        ("teacher stage=brige", ["brige", "approach, closure, bridge, full"]),
        ("pipeline sedes=[1]", ["sedes", "did you mean 'seeds'"]),
        ("pipeline teacher.ppo.epoch=2", ["teacher.ppo.epoch", "minibatches"]),
        ("pipeline teacher.reward.hld=2", ["hld", "hold"]),
        ("pipeline teacher.stages.full.conditions.windy=1", ["windy", "dr_camera"]),
        ("pipeline profile=quick", ["quick", "fast, paper, smoke"]),
        ("pipeline profile", ["key=value", "profile"]),
        ("pipeline seeds=[]", ["seeds"]),
        ("pipeline seeds=[1,1]", ["different"]),
        ("pipeline seeds=[-1]", ["seeds", "-1"]),
        ("pipeline seeds=3", ["seeds", "list"]),
        ("pipeline seeds=[1,", ["seeds", "YAML"]),
        ("pipeline seeds=[a]", ["seeds", "'a'"]),
        ("pipeline teacher=3", ["teacher", "group"]),
        ("pipeline teacher.ppo.gamma=1.5", ["teacher.ppo.gamma", "at most 1"]),
        ("pipeline teacher.ppo.minibatches=999", ["minibatches", "256"]),
        ("pipeline teacher.ppo.learning_rate=nan", ["learning_rate", "nan"]),
        ("pipeline teacher.stages.full.starts.normal=0", ["teacher.stages.full.starts"]),
        ("pipeline student.imitation.sequence_steps=33", ["multiple", "33"]),
        ("pipeline student.imitation.slow_units=129", ["slow_units", "at most 128"]),
        ("pipeline student.imitation.slow_units=8 student.imitation.memory=false", ["needs", "memory=true"]),
        ("pipeline conditions.dr.delay_steps=[3,1]", ["conditions.dr.delay_steps", "lowest"]),
        ("pipeline --config absent.yaml", ["absent.yaml", "No such file"]),
        ("pipeline home=/dev/null/runs", ["home", "/dev/null/runs"]),
        ("evaluate episodes=0", ["episodes", "above 0"]),
        ("evaluate episodes=many", ["episodes", "many"]),
        ("evaluate episodes=???", ["episodes"]),
        ("evaluate condition=windy", ["windy", "nominal, dr, dr_camera"]),
        ("evaluate cameras=[head]", ["head", "body, wrist"]),
        ("evaluate grasp=glue", ["glue", "latch, contact"]),
        ("evaluate protocol=ours", ["ours", "paper"]),
        ("evaluate object.mass=100", ["object.mass", "kg"]),
        ("evaluate object.mass=-1", ["object.mass"]),
        ("evaluate object.radius=0.06", ["object.radius", "0.052"]),
        ("evaluate policy=studnet", ["studnet", "student, teacher"]),
        ("evaluate policy=runs:/abc/policy.safetensors", ["no runs"]),
        (f"evaluate policy={__file__}", ["test_settings.py", "not an aerograsp.policy"]),
        ("evaluate object.shape=cup", ["cup", "cylinder, random, procedural, sugar_box"]),
        ("evaluate object.shape=can object.radius=0.03", ["object.radius", "no effect"]),
        ("evaluate object.units=mm", ["object.units", "without object.mesh"]),
        ("evaluate object.mesh=absent.obj", ["absent.obj", "No such file"]),
        ("evaluate object.mesh=mug.step", ["mug.step", ".obj, .stl, .ply, .glb"]),
        ("evaluate object.mesh=mug.obj object.shape=can", ["object.mesh", "not both"]),
        ("evaluate object.mesh=mug.obj object.units=ft", ["ft", "m, cm, mm, in"]),
        ("evaluate object.mesh=mug.obj object.grasp_point=[0,-1]", ["object.grasp_point", "[x, y, z]"]),
        ("evaluate object.procedural.seed=0", ["object.procedural.seed", "trained on"]),
        ("evaluate task=carry grasp=latch", ["task=carry", "grasp=contact"]),
        ("teacher teacher.stages.full.starts.carrying=1", ["starts.carrying", "task=carry"]),
        ("teacher task=carry teacher.stages.bridge.task=lift", ["bridge.task=lift", "goal"]),
        ("evaluate conditions.harsh.camera_hz=0", ["camera_hz", "above 0"]),
        ("evaluate conditions.harsh.table_height_m=[1,2]", ["table_height_m", "1.5"]),
        ("evaluate task=carry protocol=paper paper_protocol.steps=900", ["paper_protocol.steps", "1000"]),
        ("reproduce paper_protocol.steps=10", ["paper_protocol.steps", "400"]),
        ("evaluate object.random.width=[0.05,0.2]", ["object.random.width", "fit the fingers"]),
        ("evaluate object.random.height=[0.2,0.1]", ["object.random.height", "lowest"]),
        ("evaluate shapes.can.parts=[]", ["shapes.can.parts", "1 to 8"]),
        ("evaluate shapes.can.parts=[{kind:\tcone,width:\t0.04,height:\t0.1}]", ["cone", "cylinder, box"]),
        ("evaluate shapes.can.parts=[{kind:\tbox,width:\t0.04,height:\t0.1}]", ["shapes.can.parts depth"]),
        ("evaluate shapes.can.parts=[{kind:\tbox,width:\t0.04}]", ["height", "missing"]),
        ("evaluate shapes.can.grasp_height=0.2", ["shapes.can.grasp_height", "0.115"]),
        ("evaluate shapes.cup.mass=0.1", ["shapes.cup.parts", "missing"]),
        ("teacher teacher.stages.ful.env_steps=9", ["teacher.stages.ful", "bridge, full"]),
        ("teacher teacher.curriculum=[approach,mine]", ["mine", "approach, closure"]),
        ("teacher teacher.curriculum=[mine] teacher.stages.mine.env_steps=9", ["mine.conditions"]),
        ("teacher plugins=[absent.py]", ["absent.py", "No such file"]),
        ("search", ["search.space"]),
        ("evaluate task=juggle", ["juggle", "hold", "lift"]),
        ("teacher teacher.stages.full.task=juggle", ["teacher.stages.full.task", "juggle"]),
        ("reproduce reproduce.studies=[table9]", ["table9", "table2", "table2/direct"]),
        ("reproduce reproduce.studies=[payload/student/1]", ["seed of payload/student", "from: 0"]),
        ("teacher storage=s3://", ["s3://BUCKET/PREFIX"]),
        ("teacher storage=gs://bucket/x", ["s3://BUCKET/PREFIX"]),
        ("teacher storage=s3://bucket/../x", ["prefix"]),
        ("teacher storage=s3://bucket?endpoint=http://my_store:9", ["Invalid endpoint", "my_store"]),
        ("teacher patience_s=-1", ["patience_s"]),
        ("teacher detach=true", ["detach", "RAY_ADDRESS"]),
        ("nightly nightly.condition=windy", ["nightly.condition", "windy"]),
        ("nightly episodes=5", ["nightly.episodes"]),
        ("nightly candidate=absent.safetensors", ["absent.safetensors"]),
        ("promote policy=models:/aerograsp-student", ["no runs"]),
        ("reproduce reproduce.seeds=0", ["reproduce.seeds", "1 to 5"]),
        ("reproduce export=results.csv", ["export", ".json"]),
        ("reproduce seeds=[1,2,3,4,5,6]", ["five seeds", "6"]),
        ("reproduce object.radius=0.025", ["variant shapes", "object.radius"]),
        ("report", ["no runs"]),
        ("ui", ["no runs"]),
        (f"ui home={'x' * 300}", ["no runs"]),
        (f"evaluate policy={'x' * 300}", ["no policy file"]),
        ("evaluate policy=~nobody-here/x", ["no policy file"]),
        ("evaluate object.mass=1e999", ["object.mass"]),
        ("pipeline stage=bridge", ["stage=bridge", "teacher command"]),
        ("teacher condition=harsh", ["teacher does not read condition=harsh", "evaluate, play"]),
        ("teacher student.bc.epochs=1", ["does not read student.bc.epochs"]),
        ("teacher object.procedural.seed=5", ["does not read object.procedural.seed"]),
        ("student policy=mine.safetensors", ["student does not read policy=mine.safetensors"]),
        ("evaluate seeds=[7]", ["does not read seeds", "did you mean eval_seeds"]),
        ("play episodes=3", ["does not read episodes", "did you mean episode"]),
        ("export object.mass=0.2", ["export does not read object.mass"]),
        ("ui out=x", ["ui does not read out"]),
        ("evaluate conditions.dr.gust_n=1", ["conditions.dr has no effect without condition=dr"]),
        ("evaluate shapes.can.mass=0.2", ["no effect without object.shape=can"]),
        ("evaluate object.procedural.count=5", ["no effect without object.shape=procedural"]),
        (
            "nightly nightly.train=false object.mass=0.3",
            ["object.mass has no effect with nightly.train=false"],
        ),
        ("nightly nightly.train=false candidate=student seeds=[4]", ["seeds has no effect"]),
        ("nightly nightly.train=false candidate=generalist", ["champion was trained with grasp=latch"]),
        ("evaluate paper_protocol.worlds=2", ["no effect with protocol=episodes"]),
        ("evaluate protocol=paper episodes=2", ["episodes has no effect"]),
        ("evaluate policy=teacher cameras=[body]", ["cameras has no effect"]),
        ("evaluate condition=forced_slip", ["forced_slip needs grasp=contact", "weld"]),
        ("play condition=forced_miss", ["forced_miss needs grasp=contact"]),
        ("teacher teacher.stages.full.conditions.forced_slip=1", ["forced_slip needs grasp=contact"]),
        ("student student.bc.conditions.forced_slip=1", ["forced_slip needs grasp=contact"]),
        ("promote nightly.condition=forced_slip", ["forced_slip needs grasp=contact"]),
        ("evaluate policy=student task=carry", ["task=carry", "'student' observes no goal"]),
        ("evaluate policy=carrier task=lift", ["needs task=carry"]),
        ("evaluate object.mass=2", ["cannot hover with 2 kg"]),
        ("nightly candidate=generalist", ["grasp=contact", "nightly.train=false"]),
        ("evaluate conditions.dr.gustn=1", ["conditions.dr.gustn", "did you mean 'gust_n'"]),
        ("student student.imitation.rollout_steps=1", ["rollout_steps", "at least 3"]),
    ],
)
def test_bad_input_gets_one_line_and_status_two(args, named, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main([word.replace("\t", " ") for word in args.split(" ")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert all(text in line for text in named), line
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("variables", "word", "named"),
    [
        ({"MLFLOW_TRACKING_URI": "http://me:hunter/2@127.0.0.1:9"}, "stage=full", "MLFLOW_TRACKING_PASSWORD"),
        ({"MLFLOW_TRACKING_URI": "postgresql://me:hunter2@127.0.0.1:9"}, "stage=full", "http://HOST:PORT"),
        ({"RAY_ADDRESS": "ray://127.0.0.1:9"}, "stage=full", "http://HEAD:8265"),
        ({"RAY_ADDRESS": "http://127.0.0.1:9"}, "stage=full", "a job needs storage="),
        ({"RAY_ADDRESS": "http://127.0.0.1:9"}, "storage=runs", "absolute path"),
    ],
)
def test_a_bad_address_is_named_and_its_password_is_not(
    variables, word, named, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(["teacher", word]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line and "hunter" not in line and list(tmp_path.iterdir()) == []


def test_settings_are_refused_before_ray_is_even_imported():
    script = "import sys; from aerograsp.pipeline.cli import main\n"
    script += "main(['teacher', 'stage=x']); print('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


def test_words_beat_the_file_which_beats_the_profile(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("profile: smoke\nepisodes: 7\nepisode: 3\n")
    settings = load_settings(["episode=5"], [file])
    assert (settings.teacher.ppo.worlds, settings.episodes, settings.episode) == (16, 7, 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    file = tmp_path / "mes réglages.yaml"
    file.write_bytes("home: données\r\nteacher:\r\n  ppo: {learning_rate: 1e-4}\r\n".encode(encoding))
    settings = load_settings([], [file])
    assert (settings.home, settings.teacher.ppo.learning_rate) == (str(tmp_path / "données"), 0.0001)


@pytest.mark.parametrize(
    "text", ["12e345", "007", "yes", "a: b", "${oc.env:HOME}", r"a\${b}", "[x]", "a=b # c"]
)
def test_a_path_stays_as_it_was_typed(text):
    assert load_settings([f"out={text}"]).out == text


@pytest.mark.parametrize(
    ("text", "expected"), [("010", 10), ("1_000", 1000), ("2e6", 2_000_000), ("2.5e6", 2_500_000)]
)
def test_whole_numbers_are_read_as_people_type_them(text, expected):
    assert (
        load_settings([f"teacher.stages.full.env_steps={text}"]).teacher.stages["full"].env_steps == expected
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("episodes: 1\nepisodes: 2\n", "given twice"),
        ("object.mass: 0.2\nobject: {mass: 0.3}\n", "'object.mass' is given twice"),
        ("- 1\n", "key: value"),
        ("\n", "is empty"),
        ("seeds: " + "[" * 5000, "12 levels"),
        ("#" * 200_000, "100000 bytes"),
        (
            "a0: &a0 [0, 0]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            "10000 values",
        ),
        ("seeds: &a [*a]", "10000 values"),
        ("episodes: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
    ids=lambda value: value[:12],
)
def test_ambiguous_or_oversized_files_are_refused(tmp_path, text, reason):
    file = tmp_path / "bad.yaml"
    file.write_text(text)
    with pytest.raises(BadInput, match=reason):
        load_settings([], [file])


def test_the_paper_profile_keeps_the_papers_schedule():
    settings = load_settings(["profile=paper"])
    stages = Recipes.of(settings).student.values()
    assert [stage.schedule.epochs for stage in stages] == [30, 12, 12, 12, 12, 12, 40]
    assert [set(stage.schedule.learning_rate) for stage in stages] == [{1e-4}] + 6 * [{5e-5}]
    assert [stage.teacher_share for stage in stages] == [1, 0.25, 0.15, 0.10, 0.05, 0.05, 0.05]
    assert not (settings.teacher.perception.enabled or settings.student.perception.enabled)
    assert not settings.student.imitation.feed_estimate


def test_dotted_keys_in_a_file_mean_what_they_do_as_words(tmp_path):
    lines = ["object.mass: 0.15", "object: {shape: can}", "teacher.stages: {full.rules.reopen: false}"]
    (file := tmp_path / "mine.yaml").write_text("\n".join([*lines, "object.mesh: null"]))
    args = ["object.mass=0.15", "object.shape=can", "teacher.stages.full.rules.reopen=false"]
    assert load_settings([], [file]) == load_settings(args) != load_settings()


@pytest.mark.parametrize("name", ["dr+wind", "wind 0.5", "v1.b", "007", "a|b"])
def test_a_name_of_the_users_stays_whole_in_files_and_words(tmp_path, name):
    (file := tmp_path / "mine.yaml").write_text(f"conditions: {{'{name}': {{gust_n: 0.5}}}}")
    args = [f"condition={name}", f"conditions.{name}.thrust_noise=0.1", f"student.bc.conditions.{name}=2"]
    settings = load_settings(args, [file])
    chosen = settings.conditions[settings.condition]
    assert (chosen.gust_n, chosen.thrust_noise, settings.student.bc.conditions[name]) == (0.5, 0.1, 2)


def test_a_config_file_may_hold_keys_for_other_commands(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("stage: bridge\nseeds: [3]\ncondition: dr\ndetach: true\n")
    assert resolve("teacher", [], [file])[0].stage == "bridge"
    assert resolve("pipeline", [], [file])[0].stage is None
    assert not resolve("evaluate", [], [file])[0].detach
    # Its training mixes have forced slips, which scoring with the latch never meets.
    assert resolve("evaluate", ["grasp=latch"], [ROOT / "conf/generalist.yaml"])[0].grasp == "latch"


def mixes(tree, path=()):
    for name, value in tree.items():
        if path and name in ("conditions", "starts"):
            yield (
                (*path, name),
                {kind: weight for kind, weight in value.items() if weight and kind != "bridge_reach"},
            )
        elif isinstance(value, dict):
            yield from mixes(value, (*path, name))


@pytest.mark.parametrize(
    "file", [*ROOT.glob("conf/**/*.yaml"), *ROOT.glob("examples/*.yaml")], ids=lambda file: file.name
)
def test_a_shipped_recipe_shows_all_of_each_mix_that_it_changes(file):
    shown = dict(mixes(read_user_file(file)))
    assert shown.items() <= dict(mixes(asdict(load_settings([], [file])))).items()


def test_the_settings_page_is_current_and_explains_every_key():
    page = reference_page()
    assert (Path(__file__).parents[2] / "docs" / "settings.md").read_text() == page, "run `make docs`"
    groups = {key.rpartition(".")[0].removesuffix(".NAME") for key in DECLARATIONS}
    assert [key for key in DECLARATIONS if key not in groups and f"| `{key}` |" not in page] == []


def test_a_commands_help_lists_the_keys_that_it_reads(capsys):
    assert main(["evaluate", "--help"]) == 0
    keys = {
        line.split()[0].partition("=")[0]
        for line in capsys.readouterr().out.splitlines()
        if line.startswith("  ")
    }
    assert {"policy", "condition", "robot"} <= keys and not {"seeds", "teacher"} & keys
