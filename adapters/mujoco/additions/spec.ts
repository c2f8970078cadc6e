import type { MainModule, MjSpec, MjsDefault, MjsElement } from "@mujoco/mujoco";
import { ModelError } from "../../../src/device/model.js";
import { addDefaultNames, findByReference } from "../compiled-model.js";

const OBJECT_TYPES = {
  link: "mjOBJ_BODY",
  joint: "mjOBJ_JOINT",
  site: "mjOBJ_SITE",
  keyframe: "mjOBJ_KEY",
  actuator: "mjOBJ_ACTUATOR",
  mesh: "mjOBJ_MESH",
  pair: "mjOBJ_PAIR",
  tendon: "mjOBJ_TENDON",
} as const;
type ElementKind = keyof typeof OBJECT_TYPES;

/** An invalid addition. `keyPath` locates it in the cell's source entry. */
export class AdditionError extends ModelError {
  override name = "AdditionError";

  constructor(keyPath: string[], cause: string) {
    super(`\`${keyPath.join(".")}\` ${cause}`);
  }
}

/** A parsed, uncompiled model, with lookup by the ids that a cell uses. */
export class Spec {
  /** The defaults of an empty model, so that this model's default classes cannot alter an addition. */
  readonly defaults: MjsDefault;

  constructor(
    readonly mujoco: MainModule,
    readonly raw: MjSpec,
    private readonly assignIds: (names: string[]) => string[],
  ) {
    this.defaults = mujoco.mjs_getSpecDefault(mujoco.parseXMLString("<mujoco/>")) as MjsDefault;
  }

  listElements(kind: ElementKind): MjsElement[] {
    const { mujoco, raw } = this;
    const elements: MjsElement[] = [];
    let element = mujoco.mjs_firstElement(raw, mujoco.mjtObj[OBJECT_TYPES[kind]]);
    for (; element; element = mujoco.mjs_nextElement(raw, element)) elements.push(element);
    return elements;
  }

  getName(element: MjsElement): string {
    return this.mujoco.mjs_getName(element);
  }

  findByName(kind: ElementKind, name: string): MjsElement | undefined {
    return this.mujoco.mjs_findElement(this.raw, this.mujoco.mjtObj[OBJECT_TYPES[kind]], name);
  }

  /** Throws if no element has `id`. An unnamed element is given `id` as its name, since additions refer by name. */
  requireElement(kind: ElementKind, id: string, keyPath: string[]): MjsElement {
    const elements = this.listElements(kind);
    const names = addDefaultNames(
      kind,
      elements.map((element) => this.getName(element)),
    );
    const ids = this.assignIds(names);

    const element = elements[findByReference(names, ids, id)];
    if (!element) {
      const knownIds = ids.filter(Boolean).join(", ") || "none";
      throw new AdditionError(keyPath, `names ${id}, which is no ${kind} of the model. Its ${kind}s are: ${knownIds}`);
    }
    if (this.getName(element) === "") this.mujoco.mjs_setName(element, id);
    return element;
  }
}
