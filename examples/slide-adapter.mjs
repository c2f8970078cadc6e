// An adapter of your own: a carriage on a rail, driven by a position servo. See docs/adapters.md.

const STEP_S = 0.005;
const FORCE_LIMIT = 40;

/** @type {import("holdpoint").OwnAdapter} */
export default {
  open({ options: { mass_kg = 2 } }) {
    if (!(mass_kg >= 0.5 && mass_kg <= 10)) throw new Error("mass_kg must be from 0.5 to 10");

    return {
      description: {
        simulated: true,
        adapter: "slide",
        step_s: STEP_S,
        tolerance: 0.002,
        joints: [{ id: "rail", kind: "slide", drive: "servo", range: [0, 1], force_limit: FORCE_LIMIT }],
        points: ["carriage"],
        links: ["carriage"],
      },
      createSimulator: () => createSlide(mass_kg),
    };
  },
};

function createSlide(mass_kg) {
  // One array holds the whole state, so that `save` is a single, complete copy.
  const state = new Float64Array(7);
  const [pos, vel, force, setpoints] = [0, 1, 2, 3].map((index) => state.subarray(index, index + 1));
  const points = state.subarray(4);
  let externalForce = 0;

  return {
    readings: { pos, vel, force, points },
    setpoints,

    // Only + - * / and Math.sqrt give the same bits on every machine, which a replay needs.
    step() {
      const demand = 400 * (setpoints[0] - pos[0]) - 60 * vel[0];
      force[0] = Math.max(-FORCE_LIMIT, Math.min(FORCE_LIMIT, demand));
      vel[0] += ((force[0] + externalForce) / mass_kg) * STEP_S;
      pos[0] += vel[0] * STEP_S;
      points[0] = pos[0];
    },

    hold() {
      setpoints[0] = pos[0];
    },

    load(loads) {
      externalForce = loads.reduce((sum, load) => sum + (load.torque ?? load.force[0]), 0);
    },

    save: () => new Uint8Array(state.slice().buffer),

    restore(bytes) {
      new Uint8Array(state.buffer).set(bytes);
      externalForce = 0;
    },
  };
}
