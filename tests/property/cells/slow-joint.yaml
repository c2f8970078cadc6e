# So slow that a refused move and the trials for its suggestion exceed one request's budget.
org: fuzz
sources:
  arm:
    adapter: builtin
    model: joint1
    capability: control
    envelope:
      envelope_version: 0
      allowed_commands: [set_position_target]
      targets:
        joint_1: { pos_min: -1, pos_max: 1, vel_max: 0.3, force_max: 5 }
      rate: { max_commands_per_s: 5 }
      episode: { max_sim_time_s: 3600, max_steps: 1000000 }
      workspace: { x: [-1, 1], y: [-1, 1], z: [0.6, 1.5] }
