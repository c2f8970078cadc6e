import { writeFiles } from "./models.js";

const BOX_COLLISION = '<collision><origin xyz="0.1 0 0"/><geometry><box size="0.1 0.02 0.02"/></geometry></collision>';

export interface UrdfJointOptions {
  /** Attributes of `<origin>`, `<limit>` and `<axis>`. */
  origin?: string;
  limit?: string;
  axis?: string;
  type?: string;
  /** Further children of the joint, and the children of its link. */
  children?: string;
  link?: string;
}

/** Returns a joint and its child link, both called `name`. */
export function buildUrdfJoint(name: string, parent: string, options: UrdfJointOptions = {}): string {
  const { origin = 'xyz="0.2 0 0"', limit = 'lower="-2" upper="2"', axis = "0 0 1", type = "revolute" } = options;
  return `<link name="${name}">${options.link ?? BOX_COLLISION}</link>
    <joint name="${name}" type="${type}"><parent link="${parent}"/><child link="${name}"/><origin ${origin}/>
      <axis xyz="${axis}"/><limit effort="50" ${limit}/>${options.children ?? ""}</joint>`;
}

/** The root link is `base`. */
export function writeUrdf(elements: string, version = "1.2", files: Record<string, string> = {}): string {
  return writeFiles({
    "r.urdf": `<robot name="r" version="${version}"><link name="base"/>${elements}</robot>`,
    ...files,
  });
}
