<mujoco model="aerograsp">
  <!-- Frames are forward-left-up. docs/own-robot.md lists the parts that the code finds by name. -->
  <compiler angle="radian"/>

  <asset>
    <material name="carbon" rgba="0.13 0.14 0.16 1" specular="0.6"/>
    <material name="shell" rgba="0.93 0.94 0.96 1" specular="0.4"/>
    <material name="accent" rgba="0.95 0.45 0.1 1"/>
    <material name="metal" rgba="0.62 0.65 0.7 1" specular="0.8"/>
    <material name="front_disc" rgba="0.95 0.45 0.1 0.35"/>
    <material name="rear_disc" rgba="0.35 0.45 0.6 0.35"/>
  </asset>

  <default>
    <geom material="carbon"/>
    <site group="4"/>
    <default class="boom"><geom type="capsule" size="0.008" mass="0.025"/></default>
    <default class="motor"><geom type="cylinder" size="0.015 0.013" mass="0.055" material="metal"/></default>
    <default class="disc"><geom type="cylinder" size="0.089 0.002" mass="0.008"/></default>
    <default class="skid"><geom type="capsule" size="0.004" mass="0.008"/></default>
    <default class="arm">
      <joint armature="0.01"/>
      <position kp="60" kv="2" forcerange="-3 3"/>
    </default>
    <default class="finger">
      <joint type="slide" range="-0.001 0.052" armature="0.2"/>
      <geom type="box" pos="0.045 0 0" size="0.045 0.003 0.01" mass="0.012" material="accent"/>
      <!-- The target runs 10 mm past closed, so that thin objects are pressed too. -->
      <position kp="400" kv="12" ctrlrange="0 0.062" forcerange="-15 15"/>
    </default>
  </default>

  <worldbody>
    <body name="base" pos="-0.7 0 1.1">
      <freejoint name="base"/>
      <geom name="hull" type="box" size="0.075 0.045 0.02" mass="0.42" material="shell"/>
      <!-- The battery sits aft, against the arm and its load. -->
      <geom name="battery" type="box" pos="-0.11 0 0.004" size="0.05 0.025 0.022" mass="0.5"/>
      <geom name="canopy" type="capsule" fromto="-0.03 0 0.016 0.04 0 0.016" size="0.024" mass="0.05" material="accent"/>
      <geom class="boom" fromto="0 0 0.01 0.16 0.16 0.01"/>
      <geom class="boom" fromto="0 0 0.01 -0.16 0.16 0.01"/>
      <geom class="boom" fromto="0 0 0.01 -0.16 -0.16 0.01"/>
      <geom class="boom" fromto="0 0 0.01 0.16 -0.16 0.01"/>
      <geom class="motor" pos="0.16 0.16 0.026"/>
      <geom class="motor" pos="-0.16 0.16 0.026"/>
      <geom class="motor" pos="-0.16 -0.16 0.026"/>
      <geom class="motor" pos="0.16 -0.16 0.026"/>
      <geom class="disc" pos="0.16 0.16 0.042" material="front_disc"/>
      <geom class="disc" pos="-0.16 0.16 0.042" material="rear_disc"/>
      <geom class="disc" pos="-0.16 -0.16 0.042" material="rear_disc"/>
      <geom class="disc" pos="0.16 -0.16 0.042" material="front_disc"/>
      <geom class="skid" fromto="-0.01 0.04 -0.02 -0.01 0.09 -0.085"/>
      <geom class="skid" fromto="-0.01 -0.04 -0.02 -0.01 -0.09 -0.085"/>
      <geom class="skid" fromto="-0.1 0.09 -0.085 0.07 0.09 -0.085"/>
      <geom class="skid" fromto="-0.1 -0.09 -0.085 0.07 -0.09 -0.085"/>
      <site name="rotor1" pos="0.16 0.16 0.042"/>
      <site name="rotor2" pos="-0.16 0.16 0.042"/>
      <site name="rotor3" pos="-0.16 -0.16 0.042"/>
      <site name="rotor4" pos="0.16 -0.16 0.042"/>

      <geom name="body_camera" type="box" pos="0.081 0 0" size="0.006 0.04 0.011" mass="0.03"/>
      <!-- Pitched 25 degrees down. The user value is the blind range in metres. -->
      <camera name="body" pos="0.092 0 0" xyaxes="0 -1 0 0.422618 0 0.906308" user="0.2"
              resolution="424 240" sensorsize="0.001897929 0.001108618" focal="0.001 0.001"/>

      <body name="shoulder" pos="0.04 0 -0.02">
        <joint name="arm1" class="arm" axis="0 0 1" range="-0.7 0.7"/>
        <geom type="cylinder" fromto="0 0 0 0 0 -0.05" size="0.016" mass="0.05" material="metal"/>
        <body name="upper_arm" pos="0 0 -0.04">
          <joint name="arm2" class="arm" axis="0 1 0" range="-0.1 1.3"/>
          <geom type="capsule" fromto="0 0 0 0.13 0 0" size="0.009" mass="0.05" material="shell"/>
          <body name="gripper" pos="0.13 0 0">
            <joint name="arm3" class="arm" axis="0 1 0" range="-1.3 0.1"/>
            <geom type="capsule" fromto="0 0 0 0.075 0 0" size="0.012" mass="0.03" material="metal"/>
            <geom name="palm" type="box" pos="0.085 0 0" size="0.008 0.06 0.011" mass="0.03"/>
            <geom name="wrist_camera" type="box" pos="0.04 0 0.028" size="0.01 0.02 0.017" mass="0.02"/>
            <!-- Pitched 15 degrees down. -->
            <camera name="wrist" pos="0.053 0 0.038" xyaxes="0 -1 0 0.258819 0 0.965926" user="0.05"
                    resolution="424 240" sensorsize="0.001800808 0.001108618" focal="0.001 0.001"/>
            <site name="tool" pos="0.155 0 0"/>
            <body name="finger1" pos="0.093 0.055 0">
              <joint name="finger1" class="finger" axis="0 -1 0"/>
              <geom name="finger1" class="finger"/>
            </body>
            <body name="finger2" pos="0.093 -0.055 0">
              <joint name="finger2" class="finger" axis="0 1 0"/>
              <geom name="finger2" class="finger"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <!-- The control is thrust in newtons; the last gear entry is drag torque per newton. -->
    <motor name="rotor1" site="rotor1" gear="0 0 1 0 0 0.02"/>
    <motor name="rotor2" site="rotor2" gear="0 0 1 0 0 -0.02"/>
    <motor name="rotor3" site="rotor3" gear="0 0 1 0 0 0.02"/>
    <motor name="rotor4" site="rotor4" gear="0 0 1 0 0 -0.02"/>
    <position name="arm1" class="arm" joint="arm1" ctrlrange="-0.6 0.6"/>
    <position name="arm2" class="arm" joint="arm2" ctrlrange="0 1.2"/>
    <position name="arm3" class="arm" joint="arm3" ctrlrange="-1.2 0"/>
    <position name="finger1" class="finger" joint="finger1"/>
    <position name="finger2" class="finger" joint="finger2"/>
  </actuator>

  <custom>
    <numeric name="nominal_arm" data="0 0.6 -0.6"/>
    <numeric name="open_width" data="0.104"/>
  </custom>
</mujoco>
