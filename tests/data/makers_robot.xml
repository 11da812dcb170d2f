<mujoco>
<!-- It flies along y, its fingers are closed at 0, and its parts have its maker's names. -->
<default><geom density="300"/></default><worldbody><geom type="plane" size="1 1 1"/>
<body name="airframe" pos="0 0 1" euler="0 0 30"><freejoint/><geom type="box" size=".05 .09 .02" pos="0 -.03 0" mass="1.3"/>
  <site name="a" pos=".16 .16 .03"/><site name="b" pos="-.16 .16 .03"/><site name="c" pos="-.16 -.16 .03"/><site name="d" pos=".16 -.16 .03"/>
  <geom type="sphere" size=".02" pos="0 .2 .03" mass=".05"/><geom type="box" size=".16 .01 .005" pos="0 0 .03" mass=".3"/>
  <body name="propeller" pos=".16 .16 .04"><joint name="spin"/><geom type="sphere" size=".005"/></body>
  <body name="base" pos="0 .05 -.02"><joint name="lift" axis="1 0 0" range="-80 80"/><geom type="capsule" size=".008" fromto="0 0 0 0 .16 0"/>
    <body name="hand" pos="0 .16 0"><joint name="tilt" axis="1 0 0" range="-80 80"/><geom type="box" size=".06 .008 .01"/>
      <camera name="eye" pos="0 -.03 .04" xyaxes="1 0 0 0 .26 .97" fovy="58"/>
      <body name="left" pos="-.003 .01 0"><joint name="jaw" type="slide" axis="-1 0 0" range="0 .05"/><geom type="box" size=".003 .045 .01" pos="0 .045 0"/></body>
      <body name="right" pos=".003 .01 0"><joint name="other_jaw" type="slide" axis="1 0 0" range="0 .05"/><geom type="box" size=".003 .045 .01" pos="0 .045 0"/></body>
</body></body></body></worldbody>
<equality><joint joint1="other_jaw" joint2="jaw"/></equality>
<actuator><motor site="a" gear="0 0 1 0 0 .02" ctrlrange="0 11"/><motor site="b" gear="0 0 1 0 0 -.02" ctrlrange="0 11"/>
  <motor site="c" gear="0 0 1 0 0 .02" ctrlrange="0 11"/><motor site="d" gear="0 0 1 0 0 -.02" ctrlrange="0 11"/>
  <position joint="lift" kp="55" kv="2"/><motor joint="tilt"/><position joint="jaw" kp="100"/></actuator></mujoco>
