# yaml-language-server: $schema=cell.schema.json
# The cell that `holdpoint up` and `holdpoint demo` serve when none is named: an arm on a table, a part to
# pick up, a fixture to put it on, and a zone where a person stands. Lengths are in metres.
org: demo
sources:
  arm:
    adapter: mujoco
    model: arm6
    objects:
      table: { shape: box, size: [1.1, 1.1, 0.04], position: [0.3, 0, -0.02], color: "#8d97a3" }
      fixture: { shape: box, size: [0.14, 0.14, 0.06], position: [0.5, -0.25, 0.03], color: "#3f8f7a" }
      part:
        { shape: box, size: [0.04, 0.04, 0.04], position: [0.5, 0.2, 0.02], free: true, mass: 0.1, color: "#f08c28" }

    capability: control
    envelope:
      envelope_version: 0
      on_violation: reject
      allowed_commands: [set_position_target, move_to_pose, set_gripper]
      targets:
        shoulder_pan: { pos_min: -2.5, pos_max: 2.5, vel_max: 1, acc_max: 25, force_max: 120 }
        shoulder_lift: { pos_min: -2.8, pos_max: 0, vel_max: 1, acc_max: 25, force_max: 120 }
        elbow: { pos_min: 0.1, pos_max: 2.8, vel_max: 1, acc_max: 25, force_max: 120 }
        wrist_1: { pos_min: -3.5, pos_max: 0.5, vel_max: 1.5, acc_max: 40, force_max: 20 }
        wrist_2: { pos_min: -3, pos_max: 0, vel_max: 1.5, acc_max: 40, force_max: 20 }
        wrist_3: { pos_min: -3.1, pos_max: 3.1, vel_max: 1.5, acc_max: 40, force_max: 20 }
        gripper: { pos_min: -0.001, pos_max: 0.081, vel_max: 0.25, force_max: 25 }
      tool_speed_max: 0.75
      object_speed_max: 1
      workspace: { x: [-0.3, 0.85], y: [-0.7, 0.7], z: [0.005, 0.9] }
      zones:
        operator: { keep: out, box: { min: [0.1, 0.48, 0], max: [0.85, 0.85, 0.7] } }
      clearance: { min: 0.005 }
      contacts:
        allowed: [[gripper, part], [part, table], [part, fixture]]
        force_max: 80
      rate: { max_commands_per_s: 20 }
      episode: { max_sim_time_s: 3600, max_steps: 1800000 }
