import type { MainModule, MjContact, MjData } from "@mujoco/mujoco";

/** In 32-bit words: `mjData` fields from `solver_fwdinv`. */
export const OFFSETS = { warning: 4, ncon: 78 };
/** `mjContact`: `size` and `normal` are in doubles, the other fields in words. */
export const CONTACT = { size: 40, normal: 4, dim: 66, geom: 69, efc_address: 78 };

/** Its last contact has a different nonzero value in each field of `CONTACT`. */
const PROBE_MJCF = `<mujoco><size memory="64K"/><option><flag autoreset="disable"/></option><worldbody>
  <geom size="1" pos="9 9 9"/><geom type="plane" size="1 1 1" zaxis="1 2 9"/>
  <body><freejoint/><geom type="box" size=".1 .1 .1"/></body></worldbody></mujoco>`;

/**
 * Reads one `mjData` in place, because the bindings allocate for each counter and copy all contacts to read one.
 * Addresses are stable, but views detach when WASM memory grows: get `doubles` and `words` after each engine call.
 */
export class DataMemory {
  /** In doubles. */
  readonly contactsAddress: number;
  private readonly countersAddress: number;
  private doubleView = new Float64Array(0);
  private wordView = new Int32Array(0);

  constructor(readonly data: MjData) {
    this.contactsAddress = getAddress(data.arena);
    this.countersAddress = 2 * getAddress(data.solver_fwdinv);
  }

  get doubles(): Float64Array {
    if (this.doubleView.length === 0) this.doubleView = new Float64Array(this.data.arena.buffer);
    return this.doubleView;
  }

  get words(): Int32Array {
    if (this.wordView.length === 0) this.wordView = new Int32Array(this.data.arena.buffer);
    return this.wordView;
  }

  get contactCount(): number {
    return this.words[this.countersAddress + OFFSETS.ncon] as number;
  }

  getWarningCount(kind: number): number {
    return this.words[this.countersAddress + OFFSETS.warning + 2 * kind + 1] as number;
  }
}

/** Returns the address of an engine array, in doubles. */
export function getAddress({ byteOffset }: ArrayBufferView): number {
  return byteOffset / Float64Array.BYTES_PER_ELEMENT;
}

/** Throws unless every field that is read in place has the value that the bindings report. */
export function checkStructOffsets(mujoco: MainModule): void {
  using model = mujoco.MjModel.from_xml_string(PROBE_MJCF);
  using data = new mujoco.MjData(model);
  mujoco.mj_forward(model, data);
  data.qvel[0] = Number.NaN;
  mujoco.mj_checkVel(model, data);

  const memory = new DataMemory(data);
  const warningKind = mujoco.mjtWarning.mjWARN_BADQVEL.value;
  using warning = data.warning.get(warningKind);
  using contacts = data.contact;
  using contact = contacts.get(data.ncon - 1) as MjContact;
  const address = memory.contactsAddress + CONTACT.size * (data.ncon - 1);
  const { doubles, words } = memory;

  for (const [field, actual, expected] of [
    ["mjData.ncon", memory.contactCount, data.ncon],
    ["mjData.warning", memory.getWarningCount(warningKind), warning?.number],
    ["mjContact.frame", doubles[address + CONTACT.normal], contact.frame[0]],
    ["mjContact.dim", words[2 * address + CONTACT.dim], contact.dim],
    ["mjContact.geom", words[2 * address + CONTACT.geom], contact.geom[0]],
    ["mjContact.efc_address", words[2 * address + CONTACT.efc_address], contact.efc_address],
  ]) {
    if (actual === expected) continue;
    throw new Error(
      `wrong offset for ${field} in MuJoCo ${mujoco.mj_versionString()}: read ${actual}; expected ${expected}`,
    );
  }
}
