"""The flight program runs an exported student on a PX4 aircraft with RealSense cameras.

It needs only the runtime, pymavlink, pyrealsense2 and mcap. `aerograsp export` writes it beside the policy as
one file. It has never run on real hardware.
"""
