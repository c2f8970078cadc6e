import type { MachineChoices } from "./arbitraries.js";
import { LINK_MASS_KG } from "./arms.js";
import { add, rotateVector, type Vector } from "./oracle/vector.js";
import { convertRpy, type Frame, MESH_FACES, MESH_VERTICES, type Part, type Solid } from "./parts.js";
import { writeElement } from "./xml.js";

const ROOT_LINK = "root";
const MESH_FILE = "mesh.obj";

/** Returns the URDF, then the mesh that it may use, by file name. */
export function writeUrdf(parts: Part[], { usesQuaternions }: MachineChoices): Record<string, string> {
  const writeOrigin = ({ position, orientation }: Frame) => {
    const [w, ...xyz] = orientation;
    const rotation = usesQuaternions ? { quat_xyzw: [...xyz, w] } : { rpy: computeRpy({ position, orientation }) };
    return writeElement("origin", { xyz: position, ...rotation });
  };

  const writeLink = ({ name, solids, lengthM = 0 }: Part) =>
    writeElement("link", { name }, [
      writeElement("inertial", {}, [
        writeElement("origin", { xyz: [lengthM / 2, 0, 0] }),
        writeElement("mass", { value: LINK_MASS_KG }),
        writeElement("inertia", { ixx: 5e-4, iyy: 5e-4, izz: 5e-4, ixy: 0, ixz: 0, iyz: 0 }),
      ]),
      ...solids.map((solid) =>
        writeElement(solid.isVisual ? "visual" : "collision", {}, [
          writeOrigin(solid),
          writeElement("geometry", {}, [writeGeometry(solid)]),
        ]),
      ),
    ]);

  const writeJoint = (part: Part) => {
    const { name, parent, joint } = part;
    const children = [
      writeElement("parent", { link: parent?.name ?? ROOT_LINK }),
      writeElement("child", { link: name }),
      writeOrigin(part),
    ];
    if (!joint) return writeElement("joint", { name: `${name}_mount`, type: "fixed" }, children);

    const { axis, limit, drive } = joint;
    return writeElement("joint", { name: joint.name, type: joint.type === "hinge" ? "revolute" : "prismatic" }, [
      ...children,
      writeElement("axis", { xyz: axis }),
      writeElement("limit", { lower: -limit, upper: limit, effort: 2000, velocity: 20 }),
      ...(drive.kind === "mimic"
        ? [writeElement("mimic", { joint: drive.leader.name, multiplier: drive.multiplier })]
        : []),
    ]);
  };

  const robot = writeElement("robot", { name: "generated", version: usesQuaternions && "1.1" }, [
    writeElement("link", { name: ROOT_LINK }),
    ...parts.flatMap((part) => [writeLink(part), writeJoint(part)]),
  ]);
  const mesh = [
    ...MESH_VERTICES.map((vertex) => `v ${vertex.join(" ")}\n`),
    ...MESH_FACES.map((face) => `f ${face.map((index) => index + 1).join(" ")}\n`),
  ].join("");
  return { "model.urdf": `${robot}\n`, ...(robot.includes(MESH_FILE) && { [MESH_FILE]: mesh }) };
}

function writeGeometry({ type, halfSize }: Solid): string {
  const [radius, , halfLength] = halfSize;
  if (type === "box") return writeElement("box", { size: add(halfSize, halfSize) });
  if (type === "mesh") return writeElement("mesh", { filename: MESH_FILE, scale: halfSize });
  return writeElement(type, { radius, length: type === "cylinder" ? 2 * halfLength : undefined });
}

/** Takes the roll from what yaw and pitch leave, which stays accurate when the pitch is a right angle. */
function computeRpy({ orientation }: Frame): Vector {
  const [x, y, z] = rotateVector(orientation, [1, 0, 0]);
  const [pitch, yaw] = [Math.atan2(-z, Math.hypot(x, y)), Math.atan2(y, x)];
  const [w, ...axis] = convertRpy([0, pitch, yaw]);
  const rolled = rotateVector([-w, ...axis], rotateVector(orientation, [0, 1, 0]));
  return [Math.atan2(rolled[2], rolled[1]), pitch, yaw];
}
