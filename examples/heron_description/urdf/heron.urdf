<?xml version="1.0"?>
<!-- An imaginary aircraft, written with the habits of public URDFs. Its motors are tilted by 5 degrees. -->
<robot name="heron">
  <link name="base_footprint"/>
  <joint name="footprint" type="fixed"><parent link="base_footprint"/><child link="base_link"/></joint>
  <link name="base_link">
    <inertial><origin xyz="0 0 0"/><mass value="0.75"/><inertia ixx="0.006" iyy="0.006" izz="0.011" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><mesh filename="package://heron_description/meshes/frame.dae"/></geometry></visual>
    <collision><geometry><mesh filename="package://heron_description/meshes/frame.dae"/></geometry></collision>
  </link>
  <link name="battery">
    <inertial><origin xyz="0 0 0"/><mass value="0.57"/><inertia ixx="0.0003" iyy="0.0009" izz="0.0009" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><geometry><box size="0.12 0.05 0.045"/></geometry></visual>
  </link>
  <joint name="battery_strap" type="fixed"><parent link="base_link"/><child link="battery"/><origin xyz="-0.12 0 0"/></joint>
  <link name="motor_front_left"><inertial><mass value="0.085"/><inertia ixx="2e-5" iyy="2e-5" izz="2e-5" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="mount_front_left" type="fixed">
    <parent link="base_link"/><child link="motor_front_left"/><origin xyz="0.1768 0.1768 0.04" rpy="-0.087 0 0.7854"/>
  </joint>
  <link name="motor_rear_left"><inertial><mass value="0.085"/><inertia ixx="2e-5" iyy="2e-5" izz="2e-5" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="mount_rear_left" type="fixed">
    <parent link="base_link"/><child link="motor_rear_left"/><origin xyz="-0.1768 0.1768 0.04" rpy="0.087 0 2.3562"/>
  </joint>
  <link name="motor_rear_right"><inertial><mass value="0.085"/><inertia ixx="2e-5" iyy="2e-5" izz="2e-5" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="mount_rear_right" type="fixed">
    <parent link="base_link"/><child link="motor_rear_right"/><origin xyz="-0.1768 -0.1768 0.04" rpy="-0.087 0 -2.3562"/>
  </joint>
  <link name="motor_front_right"><inertial><mass value="0.085"/><inertia ixx="2e-5" iyy="2e-5" izz="2e-5" ixy="0" ixz="0" iyz="0"/></inertial></link>
  <joint name="mount_front_right" type="fixed">
    <parent link="base_link"/><child link="motor_front_right"/><origin xyz="0.1768 -0.1768 0.04" rpy="0.087 0 -0.7854"/>
  </joint>

  <!-- The arm hangs upside down, and every joint turns about the z axis of a rotated frame. -->
  <link name="arm_mount"/>
  <joint name="arm_bolts" type="fixed">
    <parent link="base_link"/><child link="arm_mount"/><origin xyz="0.04 0 -0.02" rpy="3.14159 0 0.35"/>
  </joint>
  <link name="turret">
    <inertial><origin xyz="0 0 0.02"/><mass value="0.07"/><inertia ixx="2e-05" iyy="2e-05" izz="1e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0.02"/><geometry><cylinder radius="0.018" length="0.04"/></geometry></collision>
  </link>
  <joint name="waist" type="revolute">
    <parent link="arm_mount"/><child link="turret"/><origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/><limit lower="-1.2" upper="1.9" effort="4.1" velocity="4.8"/>
  </joint>
  <link name="upper_arm">
    <inertial><origin xyz="0.06 0 0"/><mass value="0.08"/><inertia ixx="5e-06" iyy="0.0001" izz="0.0001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><mesh filename="package://heron_description/meshes/link.dae"/></geometry></collision>
  </link>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/><child link="upper_arm"/><origin xyz="0 0 0.045" rpy="1.5708 0 0"/>
    <axis xyz="0 0 1"/><limit lower="-0.3" upper="1.8" effort="4.1" velocity="4.8"/>
  </joint>
  <link name="forearm">
    <inertial><origin xyz="0.06 0 0"/><mass value="0.07"/><inertia ixx="5e-06" iyy="9e-05" izz="9e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><mesh filename="package://heron_description/meshes/link.dae"/></geometry></collision>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0.11 0 0" rpy="0 0 -0.785"/>
    <axis xyz="0 0 1"/><limit lower="-1.2" upper="1.6" effort="4.1" velocity="4.8"/>
  </joint>
  <link name="wrist">
    <inertial><origin xyz="0 0.02 0"/><mass value="0.05"/><inertia ixx="1e-05" iyy="1e-05" izz="1e-05" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0.018 0"/><geometry><box size="0.02 0.036 0.026"/></geometry></collision>
  </link>
  <joint name="wrist_pitch" type="revolute">
    <parent link="forearm"/><child link="wrist"/><origin xyz="0.11 0 0" rpy="0 0 -1.5708"/>
    <axis xyz="0 0 1"/><limit lower="-1.6" upper="1.6" effort="2.5" velocity="4.8"/>
  </joint>
  <link name="flange"/>
  <joint name="flange_bolts" type="fixed">
    <parent link="wrist"/><child link="flange"/><origin xyz="0 0.036 0" rpy="-1.5708 0 0"/>
  </joint>
</robot>
