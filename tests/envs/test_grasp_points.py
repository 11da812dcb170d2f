import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from trimesh.transformations import rotation_matrix

from aerograsp.envs.objects.grasp_points import Ungraspable, find_grasp_point, grasp_point_at


def stacked(*meshes):
    """Stack these meshes and return dense points of their surfaces."""
    height, points = 0, []
    for mesh in meshes:
        lift = np.array([0, 0, height - mesh.bounds[0, 2]])
        points.append(trimesh.sample.sample_surface(mesh, 20_000, seed=0)[0] + lift)
        height += mesh.extents[2]
    return np.vstack(points)


def box(depth, width, height, yaw_deg=0):
    return trimesh.creation.box([depth, width, height], rotation_matrix(np.radians(yaw_deg), [0, 0, 1]))


def cylinder(diameter, height):
    return trimesh.creation.cylinder(diameter / 2, height, sections=64)


def test_the_papers_cylinder_gets_the_papers_grasp_point():
    grasp = find_grasp_point(stacked(cylinder(0.04, 0.095)))
    assert grasp.point == pytest.approx([0, 0, 0.0675], abs=2e-4)
    assert grasp.sides.yaw_tolerance_rad == np.pi / 2


@given(st.integers(0, 179), st.floats(-1, 1), st.floats(-1, 1))
def test_a_box_is_grasped_across_its_narrow_side_wherever_it_stands(yaw_deg, x, y):
    grasp = find_grasp_point(stacked(box(0.09, 0.04, 0.14, yaw_deg)) + np.array([x, y, 0]))
    assert abs(np.sin(grasp.heading - np.radians(yaw_deg))) < np.sin(np.radians(1.6))
    assert grasp.point == pytest.approx([x, y, 0.1], abs=1e-3)
    # 40 cos a + 90 sin a reaches 72 mm at 23 degrees.
    assert np.degrees(grasp.sides.yaw_tolerance_rad) == pytest.approx(22, abs=2.1)
    assert grasp.sides.crosswise_tolerance_rad is None


def test_a_nearly_square_box_can_be_grasped_either_way():
    sides = find_grasp_point(stacked(box(0.066, 0.06, 0.1))).sides
    assert sides.yaw_tolerance_rad < np.radians(15) and 0 < sides.crosswise_tolerance_rad < np.radians(9)


def test_a_bottle_is_grasped_under_its_shoulder_and_a_ball_round_its_middle():
    bottle = find_grasp_point(stacked(cylinder(0.06, 0.1), cylinder(0.025, 0.1)))
    assert 0.08 <= bottle.point[2] <= 0.095 and bottle.width == pytest.approx(0.06, abs=5e-4)
    assert find_grasp_point(stacked(trimesh.creation.icosphere(4, 0.035))).point[2] == pytest.approx(
        0.035, abs=0.005
    )


def test_an_object_with_a_base_too_wide_for_the_fingers_is_grasped_above_it():
    grasp = find_grasp_point(stacked(cylinder(0.15, 0.1), cylinder(0.03, 0.03)))
    assert grasp.point[2] >= 0.1125 and grasp.width == pytest.approx(0.03, abs=5e-4)


def test_a_long_box_is_grasped_by_one_end():
    grasp = find_grasp_point(stacked(box(0.2, 0.04, 0.08)))
    assert (
        grasp.point[0] * np.cos(grasp.heading) == pytest.approx(-0.06, abs=1e-3)
        and not grasp.sides.reversible
    )


def test_a_given_point_is_kept_and_approached_from_its_nearer_end():
    grasp = grasp_point_at(stacked(box(0.2, 0.04, 0.08)), np.array([0.07, 0, 0.05]))
    assert list(grasp.point) == [0.07, 0, 0.05] and np.cos(grasp.heading) == pytest.approx(-1)


@pytest.mark.parametrize(
    ("mesh", "point", "reason"),
    [
        (box(0.2, 0.12, 0.1), None, "120 mm across"),
        (box(0.1, 0.05, 0.02), None, "20 mm tall"),
        (box(0.2, 0.12, 0.1), [0.08, 0, 0.05], "120 mm across"),
        (box(0.2, 0.04, 0.08), [0, 0, 0.05], "100 mm deep"),
        (box(0.05, 0.04, 0.08), [0, 0.03, 0.05], "does not surround"),
        (box(0.05, 0.04, 0.08), [0, 0, 0.02], "20 mm up"),
    ],
)
def test_what_the_fingers_cannot_grasp_is_refused(mesh, point, reason):
    with pytest.raises(Ungraspable, match=reason):
        grasp_point_at(stacked(mesh), np.array(point)) if point else find_grasp_point(stacked(mesh))
