import { ContactForceTracker } from "../contact-forces.js";
import { type Limit, UNBOUNDED } from "./limit.js";

/** The force between bodies that may touch. */
export const contactForceLimit: Limit = {
  quantity: "force",
  isPositionDependent: true,

  buildBounds: ({ contacts }) =>
    contacts ? [{ part: "contacts", unit: "N", index: 0, lo: -UNBOUNDED, hi: contacts.force_max }] : [],

  createProbe({ envelope, scene }) {
    if (!scene) return undefined;

    const forces = new ContactForceTracker(envelope, scene, "allowed");
    const values = new Float64Array(1);
    return {
      values,
      update() {
        forces.update();
        values[0] = forces.forceN;
      },
      getBodies: () => forces.bodies ?? [],
    };
  },

  getEnvelopePath: () => ["contacts"],
  getLabel: () => "Contact force",
  describeViolation: ({ hi }, value, [body, other]) =>
    `${body} presses on ${other} with ${value} N, above the limit of ${hi} N`,

  formatSettings({ contacts }, { formatAmount }) {
    if (!contacts) return [];
    const pairs = contacts.allowed.map((pair) => pair.join(" with ")).join(", ");
    return [["Contacts", pairs ? `only ${pairs}, up to ${formatAmount(contacts.force_max, "N")}` : "none allowed"]];
  },
};
