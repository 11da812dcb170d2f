import codecs
import pickle
from dataclasses import asdict

import mujoco
import numpy as np
import pytest
import trimesh
from trimesh.transformations import rotation_matrix

from aerograsp.envs.objects.decomposition import convex_parts
from aerograsp.envs.objects.primitives import Part, Solid
from aerograsp.envs.sensors.triangles import MAX_BVH_DEPTH, joined_bvh, mesh_hit
from aerograsp.envs.sim.scene import build_scene
from aerograsp.pipeline.core.errors import BadInput
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.load import load_settings

SIZE = [0.09, 0.04, 0.14]


def carton():
    """Return a box that is off-centre, turned and partly below z = 0, as scans are."""
    return trimesh.creation.box(SIZE, rotation_matrix(np.radians(33), [0, 0, 1])).apply_translation(
        [0.3, -0.2, 0]
    )


def arch():
    """Return three overlapping boxes that leave 40 x 100 mm free between two legs."""
    legs = [trimesh.creation.box(bounds=[[x, 0, 0], [x + 0.02, 0.04, 0.11]]) for x in (0, 0.06)]
    return trimesh.util.concatenate([*legs, trimesh.creation.box(bounds=[[0, 0, 0.1], [0.08, 0.04, 0.12]])])


def saved(folder, mesh, suffix="obj", change=lambda data: data):
    data, path = mesh.export(file_type=suffix.lower()), folder / f"mon pièce.{suffix.removesuffix('_ascii')}"
    path.write_bytes(change(data.encode() if isinstance(data, str) else data))
    return path


def loaded(path, *overrides):
    return EnvConfigs.of(load_settings([f"object.mesh={path}", *overrides])).base.object


def assert_is_the_carton(scan):
    (item,) = scan.items()
    assert np.ptp(item.visual_mesh[0], axis=0) == pytest.approx(SIZE, abs=2e-4)
    assert item.visual_mesh[0].min(axis=0) == pytest.approx([-0.045, -0.02, -0.1], abs=2e-4)
    assert item.grasp_height == pytest.approx(0.1) and len(item.pieces) == 1


@pytest.mark.parametrize("suffix", ["obj", "OBJ", "stl", "stl_ascii", "ply", "glb"])
def test_each_format_gives_the_same_object(tmp_path, suffix):
    assert_is_the_carton(loaded(saved(tmp_path, carton(), suffix)))


@pytest.mark.parametrize(
    "change",
    [
        lambda data: codecs.BOM_UTF8 + data[data.index(b"\nv ") + 1 :],
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: "# pièce\n".encode("latin-1") + data,
        lambda data: b"mtllib absent.mtl\nusemtl paint\n" + data,
        lambda data: data.rstrip().rpartition(b"\n")[0],
        lambda data: data.replace(b" ", b"\t").replace(b"\n", b"\n  "),
        lambda data: data.replace(b"\nf ", b"\nv 9 9 9\nf ", 1),
        lambda data: data.replace(b"\nf ", b"\nv 9 9 9\nf ", 1).rstrip(),
        lambda data: data.replace(b"\n", b" # note\n").replace(b"\nf ", b"\nf \\\n"),
    ],
    ids=[
        "BOM",
        "CRLF",
        "UTF-16",
        "Latin-1",
        "no material",
        "not watertight",
        "tabs",
        "loose vertex",
        "loose vertex and no line end",
        "comments and long lines",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_object(tmp_path, change):
    assert_is_the_carton(loaded(saved(tmp_path, carton(), change=change)))


def test_a_standard_glb_has_y_up_and_any_axis_can_be_named(tmp_path):
    lying = carton().apply_transform(rotation_matrix(-np.pi / 2, [1, 0, 0]))
    assert_is_the_carton(loaded(saved(tmp_path, lying, "glb", lambda d: d.replace(b"/trimesh", b"/blender"))))
    assert_is_the_carton(loaded(saved(tmp_path, lying), "object.up=y"))


def test_millimetres_work_when_named_and_are_suggested_when_not(tmp_path):
    path = saved(tmp_path, carton().apply_scale(1000))
    assert_is_the_carton(loaded(path, "object.units=mm"))
    with pytest.raises(BadInput, match=r"x 140 m.*object\.units=mm"):
        loaded(path)
    (item,) = loaded(path, "object.units=mm", "object.grasp_point=[300,-200,-20]").items()
    assert item.grasp_height == pytest.approx(0.05, abs=2e-4)


def test_each_unit_that_fits_is_listed_with_the_size_that_it_gives(tmp_path):
    with pytest.raises(BadInput) as refusal:
        loaded(saved(tmp_path, trimesh.creation.box([7, 6, 32])))
    for hint in ("cm would make it 70 x 60 x 320 mm", "mm would make it 7 x 6 x 32", "in would make it 178"):
        assert f"object.units={hint}" in str(refusal.value)


@pytest.mark.parametrize(
    "upright",
    [
        trimesh.creation.cylinder(0.02, 0.095),
        trimesh.creation.box(bounds=[[-0.03, -0.02, 0], [0.03, 0.02, 0.095]]),
    ],
    ids=["round towards z", "standing on y = 0"],
)
def test_a_mesh_that_seems_to_have_y_up_needs_its_axis_named(tmp_path, upright):
    assert loaded(saved(tmp_path, upright)).size_m[2] == pytest.approx(0.095)
    path = saved(tmp_path, upright.copy().apply_transform(rotation_matrix(-np.pi / 2, [1, 0, 0])))
    with pytest.raises(BadInput, match=r"object\.up=y stands it 95 mm tall, and object\.up=z 40 mm"):
        loaded(path)
    assert [loaded(path, f"object.up={up}").size_m[2] for up in "yz"] == pytest.approx([0.095, 0.04])


def test_negative_indices_count_back_from_their_own_object(tmp_path):
    lines = []
    for low, high in ((0, 0.06), (0.06, 0.14)):
        box = trimesh.creation.box(bounds=[[0, 0, low], [0.09, 0.04, high]])
        lines += [f"o part{low}", *(f"v {x} {y} {z}" for x, y, z in box.vertices)]
        lines += [f"f {a}//1 {b}//1 {c}//1" for a, b, c in box.faces - 8]
    (tmp_path / "two.obj").write_text("\n".join(lines))
    assert_is_the_carton(loaded(tmp_path / "two.obj"))


def test_a_draco_glb_is_read_and_another_compression_is_named(tmp_path):
    data = carton().export(file_type="glb", extension_draco=True)
    (path := tmp_path / "small.glb").write_bytes(data)
    assert b"KHR_draco_mesh_compression" in data
    assert_is_the_carton(loaded(path))
    path.write_bytes(data.replace(b'KHR_draco_mesh_compression"', b'EXT_meshopt_compression"   '))
    with pytest.raises(BadInput, match="EXT_meshopt_compression"):
        loaded(path)


def test_its_path_is_relative_to_the_config_file_and_its_content_names_it(tmp_path):
    (tmp_path / "mine.yaml").write_text(f"object: {{mesh: {saved(tmp_path, carton()).name}, mass: 0.2}}")
    first = EnvConfigs.of(load_settings([], [tmp_path / "mine.yaml"])).base.object
    assert_is_the_carton(pickle.loads(pickle.dumps(first)))
    saved(tmp_path, carton().apply_scale(0.9))
    second = EnvConfigs.of(load_settings([], [tmp_path / "mine.yaml"])).base.object
    assert asdict(first) != asdict(second) and first.mass == 0.2


@pytest.mark.parametrize("suffix", ["obj", "stl", "stl_ascii", "ply", "glb"])
@pytest.mark.parametrize("share", [0, 0.3, 0.6, 0.95])
def test_an_empty_or_truncated_file_is_refused(tmp_path, suffix, share):
    mesh = trimesh.creation.icosphere(2, 0.03)
    with pytest.raises(BadInput, match="cut short"):
        loaded(saved(tmp_path, mesh, suffix, lambda data: data[: int(share * len(data))]))


@pytest.mark.parametrize(
    ("mesh", "reason"),
    [
        (trimesh.creation.box([0.2, 0.12, 0.1]), "120 mm across"),
        (trimesh.Trimesh([[0, 0, 0], [0.05, 0.05, 0], [0, 0, 0.1]], [[0, 1, 2]]), "flat"),
        (trimesh.creation.cone(0.03, 0.15, transform=rotation_matrix(3.1, [1, 0, 0])), "falls over"),
    ],
)
def test_an_object_that_cannot_be_grasped_is_refused(tmp_path, mesh, reason):
    with pytest.raises(BadInput, match=reason):
        loaded(saved(tmp_path, mesh))


@pytest.mark.parametrize("share", [0.75, 0.9, 0.99])
def test_a_truncated_scan_with_texture_coordinates_is_refused(tmp_path, share):
    ball = trimesh.creation.icosphere(3, 0.03)
    rising = ball.faces[ball.triangles_center[:, 2].argsort()] + 1
    lines = [f"v {x} {y} {z}\nvt 0 0" for x, y, z in ball.vertices]
    text = "\n".join(lines + [f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in rising])
    (tmp_path / "scan.obj").write_text(text[: int(share * len(text))])
    with pytest.raises(BadInput, match="cut short"):
        loaded(tmp_path / "scan.obj")


def test_a_padded_stl_behind_a_link_gives_the_same_object(tmp_path):
    blob = saved(tmp_path, carton(), "stl", lambda data: data + b"\0\0").rename(tmp_path / "blob")
    (tmp_path / "link.stl").symlink_to(blob)
    (tmp_path / "mine.yaml").write_text("object: {mesh: link.stl}")
    assert_is_the_carton(EnvConfigs.of(load_settings([], [tmp_path / "mine.yaml"])).base.object)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "huge.stl").open("wb") as file:
        file.truncate(50_000_001)
    with pytest.raises(BadInput, match="50000000 bytes"):
        loaded(tmp_path / "huge.stl")


def test_a_mesh_has_the_mass_and_inertia_of_the_primitive_and_is_lifted_like_it(tmp_path, make_rig):
    inertias, rises = [], []
    for source in (
        loaded(saved(tmp_path, carton()), "object.mass=0.2"),
        Solid([Part("box", 0.04, 0.14, 0.09)], 0.2, 0.1),
    ):
        rig = make_rig(object=source, grasp="contact")
        inertias.append(np.sort(rig.world.model.body("object").inertia))
        rig.place_tool()
        start = rig.state.base[0].copy()
        for step in range(110):
            rig.steer(start + np.array([0, 0, 0.1 * (step > 25)]), True, 0.2 * (step > 25))
        rises.append(rig.simulation.now.guidance.object_rise[0])
    assert inertias[0] == pytest.approx(inertias[1], rel=1e-3)
    assert rises[0] == pytest.approx(rises[1], abs=0.003) and rises[0] > 0.07


@pytest.fixture(scope="module")
def concave(tmp_path_factory):
    return loaded(saved(tmp_path_factory.mktemp("arch"), arch()))


def test_a_concave_shape_collides_with_its_hollow_left_free(concave):
    scene = build_scene(concave.items())
    for name, x in (("between", 0), ("in a leg", 0.03)):
        scene.worldbody.add_geom(name=name, size=[0.001, 0, 0], pos=[x, 0, 0.8])
    model = scene.compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    pieces = np.flatnonzero((model.geom_bodyid == model.body("object").id) & (model.geom_contype > 0))
    between, inside = (
        min(mujoco.mj_geomDistance(model, data, model.geom(name).id, piece, 1, None) for piece in pieces)
        for name in ("between", "in a leg")
    )
    assert between == pytest.approx(0.019, abs=0.003) and inside < 0


def test_rays_meet_the_visual_mesh_where_mujoco_says(concave):
    model = build_scene(concave.items()).compile()
    data, visual, random = mujoco.MjData(model), model.geom("skin").id, np.random.default_rng(0)
    mujoco.mj_kinematics(model, data)
    (bvh, (root,)), hits = joined_bvh(model, model.geom_dataid[[visual]]), 0
    centre, frame = data.geom_xpos[visual], data.geom_xmat[visual].reshape(3, 3)
    for _ in range(300):
        origin = random.normal(0, 0.2, 3)
        direction = random.normal(0, 0.03, 3) - origin
        expected = mujoco.mj_rayMesh(model, data, visual, centre + frame @ origin, frame @ direction)
        found = mesh_hit(bvh, root, tuple(origin), tuple(direction), np.empty(MAX_BVH_DEPTH, np.int64))
        assert found == pytest.approx(expected if expected >= 0 else np.inf)
        hits += expected >= 0
    assert 100 < hits < 280


def test_the_cameras_see_all_of_the_visual_mesh_and_nothing_in_its_hollow(concave, make_rig):
    rig = make_rig(object=concave, cameras=["body"], yaws_deg=[90])
    rig.place_tool((-0.1, 0, -0.03))
    state, clouds = rig.state, []
    for rig.simulation.rng.step[0] in range(1, 30):
        observation = rig.simulation.observe()
        clouds.append(observation["points"][0, observation["valid"][0]])
    x, y, z = (
        (np.vstack(clouds) @ state.base_frame[0].T + state.base[0] - state.object[0]) @ state.object_frame[0]
    ).T
    z += concave.items()[0].grasp_height
    assert (np.ptp(x), z.min(), z.max()) == pytest.approx((0.08, 0, 0.12), abs=0.003) and np.abs(
        y
    ).max() < 0.021
    assert not ((np.abs(x) < 0.019) & (z < 0.099)).any()


def test_convex_parts_are_cached_by_content_and_a_damaged_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr("aerograsp.envs.objects.decomposition.user_cache_path", lambda name: tmp_path)
    probes, calls = trimesh.sample.sample_surface(arch(), 200, seed=0)[0], []

    def decompose(mesh, **options):
        calls.append(mesh)
        return [{"vertices": mesh.vertices[first:]} for first in range(12)]

    monkeypatch.setattr("trimesh.decomposition.convex_decomposition", decompose)
    made, found = convex_parts(arch(), probes), convex_parts(arch(), probes)
    assert len(calls) == 1 and [part.tolist() for part in found] == [part.tolist() for part in made]
    (file,) = tmp_path.rglob("*.npz")
    file.write_bytes(file.read_bytes()[:500])
    assert len(convex_parts(arch(), probes)) == 12 and len(calls) == 2
    assert convex_parts(arch().apply_scale(2), 2 * probes)[0] == pytest.approx(2 * made[0])
