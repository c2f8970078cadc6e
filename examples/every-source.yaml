# Every kind of source in one cell: holdpoint up examples/every-source.yaml
org: demo
sources:
  arm:
    adapter: mujoco
    model: arm2
    capability: control
    envelope: &arm-limits
      envelope_version: 0
      allowed_commands: [set_position_target, move_to_pose]
      targets:
        joint_1: { pos_min: -1.5, pos_max: 1.5, vel_max: 1, force_max: 5 }
        joint_2: { pos_min: -2, pos_max: 2, vel_max: 1, force_max: 5 }
      rate: { max_commands_per_s: 20 }
      episode: { max_sim_time_s: 3600, max_steps: 1800000 }
      workspace: { x: [-0.2, 1], y: [-0.1, 0.1], z: [0.5, 2] }

  # The same arm under the same limits, in a second engine.
  rapier-arm:
    adapter: rapier
    model: arm2
    capability: control
    envelope: *arm-limits

  # Its numbers are invented.
  mill:
    adapter: machine-tool
    options: { seed: 1 }
    capability: control
    envelope:
      envelope_version: 0
      allowed_commands: [set_tool_offset]
      targets:
        tool_1: { offset_min: -50, offset_max: 50, step_max: 5, min_gap_s: 10, change_max: 25, change_period_s: 60 }
      rate: { max_commands_per_s: 20 }
      episode: { max_sim_time_s: 604800, max_steps: 604800 }

  pendulum:
    adapter: mujoco
    model: pendulum
    capability: analyse

  # The bundled sample. Name a rosbag2 directory, or a simulator's ws:// address, instead.
  recording:
    adapter: ros2
    model: joint-states
    capability: analyse

  slide:
    adapter: ./slide-adapter.mjs
    options: { mass_kg: 2 }
    capability: control
    envelope:
      envelope_version: 0
      allowed_commands: [set_position_target]
      targets:
        rail: { pos_min: -0.001, pos_max: 0.9, vel_max: 0.5, force_max: 30 }
      rate: { max_commands_per_s: 20 }
      episode: { max_sim_time_s: 3600, max_steps: 720000 }
