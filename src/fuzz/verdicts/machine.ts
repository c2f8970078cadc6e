import type { Change, MachineChoices } from "./arbitraries.js";
import { buildArms } from "./arms.js";
import { buildBoundingBox, buildBoxZone, computeLinkPoint, Layout, pickItem } from "./layout.js";
import { writeMjcf } from "./mjcf.js";
import type { CellObject, Limits, OriginalModel, ZoneLimit } from "./oracle/inputs.js";
import { add, computeNorm, subtract, type Vector } from "./oracle/vector.js";
import { buildSolid, computeWorldFrame, convertRpy, type Frame, ORIGIN, type Part, toLocalFrame } from "./parts.js";
import { writeUrdf } from "./urdf.js";

export const CELL_FILE = "cell.yaml";
const LOOSE_HALF_HEIGHT_M = 0.05;
const SHELF_HALF_HEIGHT_M = 0.01;
/** The range of a slide, and so its speed, is this much smaller than that of a hinge. */
const SLIDE_SPEED_RATIO = 0.2;

export interface GeneratedMachine {
  /** A cell and its model, by file name. */
  files: Record<string, string>;
  /** For a URDF, an MJCF that is written from the same description. */
  original: OriginalModel;
  limits: Limits;
}

/** Returns two sets of choices for one geometry, which differ in names, parents of fixed bodies or contact filters. */
export function buildVariants(choices: MachineChoices, change?: Change): [MachineChoices, MachineChoices?] {
  switch (change?.kind) {
    case undefined:
      return [choices];
    case "names":
      return [choices, { ...choices, namePrefix: "Z-9." }];
    case "parents":
      return [
        choices,
        { ...choices, obstacles: choices.obstacles.map((each) => ({ ...each, parent: each.parent + 1 })) },
      ];
    case "filters": {
      // These are no filters: they change the contacts that the engine computes, and so where loose objects come to rest.
      const solver = { ccd_iterations: undefined, ccd_tolerance: undefined };
      const withFilters = (filters: Change["contactSettings"]) => ({
        ...choices,
        contactSettings: { ...filters, ...solver },
      });
      return [withFilters(choices.contactSettings), withFilters(change.contactSettings)];
    }
  }
}

export function buildMachine(choices: MachineChoices): GeneratedMachine {
  const { isUrdf, namePrefix, clearanceM, workspaceGapsM, speedMax } = choices;
  const armParts = buildArms(choices);
  const links = armParts.filter(({ lengthM }) => lengthM);
  const toolLink = links.findLast(({ name }) => name.startsWith(`${namePrefix}a_`)) as Part;
  const { parts, obstacles, objects, zones, allowed } = buildSurroundings(choices, armParts, links);

  const toolFraction = choices.isToolAtOrigin && toolLink.joint?.drive.kind === "passive" ? 0 : 1;
  const servos = armParts.flatMap(({ joint }) => (joint?.drive.kind === "servo" ? [joint] : []));
  const targets = servos.map(({ name, type, limit }) => {
    const vel_max = type === "slide" ? SLIDE_SPEED_RATIO * speedMax : speedMax;
    return [name, { pos_min: -0.95 * limit, pos_max: 0.95 * limit, vel_max, force_max: 1e5 }];
  });
  const box = workspaceGapsM && buildBoundingBox([computeLinkPoint(toolLink, toolFraction)], workspaceGapsM);
  const limits = {
    targets: Object.fromEntries(targets),
    zones,
    clearance: clearanceM === undefined ? undefined : { min: clearanceM },
    workspace: box && { x: [box.min[0], box.max[0]], y: [box.min[1], box.max[1]], z: [box.min[2], box.max[2]] },
    contacts: allowed.length > 0 ? ({ allowed, force_max: 1e6 } as Limits["contacts"]) : undefined,
    object_speed_max: choices.looseObjects && choices.objectSpeedMax,
  } satisfies Limits;

  const mjcf = { "model.xml": writeMjcf(parts, { links, obstacles }, choices) };
  const modelFiles = isUrdf ? writeUrdf(parts, choices) : mjcf;
  const additions = {
    objects,
    tool: { link: toolLink.name, offset: [toolFraction * (toolLink.lengthM ?? 0), 0, 0] as Vector },
  };
  const envelope = {
    envelope_version: 0,
    allowed_commands: ["set_position_target", "move_to_pose"],
    ...limits,
    rate: { max_commands_per_s: 1000 },
    episode: { max_sim_time_s: 3600, max_steps: 1_800_000 },
  };
  const source = {
    adapter: "mujoco",
    model: Object.keys(modelFiles)[0],
    ...additions,
    capability: "control",
    envelope,
  };

  return {
    files: { [CELL_FILE]: `${JSON.stringify({ org: "fuzz", sources: { machine: source } })}\n`, ...modelFiles },
    original: {
      entry: "model.xml",
      files: mjcf,
      ...additions,
      gripperLinks: [],
      servos: servos.map(({ name }) => name),
    },
    limits,
  };
}

/** Leaves out whatever the links would start too near to. */
function buildSurroundings(choices: MachineChoices, armParts: Part[], links: Part[]) {
  const { isUrdf, namePrefix, clearanceM } = choices;
  const layout = new Layout(links);
  const parts = [...armParts];
  const obstacles: Part[] = [];
  const objects: Record<string, CellObject> = {};
  const zones: Record<string, ZoneLimit> = {};
  const allowed: [string, string][] = [];
  const linkNames = links.map(({ name }) => name);

  const rack: Part = {
    name: `${namePrefix}rack`,
    position: [0.3, -0.2, 0.1],
    orientation: convertRpy([1, 2, 3]),
    solids: [],
  };
  const rackParent = choices.root && armParts[0];
  const parents = [
    undefined,
    { ...rack, isMocap: true },
    ...armParts.filter(isFixed),
    { ...rack, name: `${rack.name}_2`, parent: rackParent },
  ];
  const addBody = (name: string, parent: Part | undefined, frame: Frame, fields: Pick<Part, "solids" | "isLoose">) => {
    if (parent && !parts.includes(parent)) parts.push(parent);
    const part = { name, parent, ...toLocalFrame(computeWorldFrame(parent), frame), ...fields };
    parts.push(part);
    return part;
  };

  const loosePositions: Vector[] = [];
  for (const [index, object] of (choices.looseObjects ?? []).entries()) {
    const { halfWidthM, shelfHalfWidthM, zoneOffset } = object;
    const name = `${namePrefix}object_${index}`;
    const position = add(
      layout.locateAnchor({
        ...object.anchor,
        pose: object.anchor.pose.map((ratio, servo) => (servo === 0 ? ratio : 0)),
      }),
      [0, 0, -0.01],
    );
    const halfSize: Vector = [halfWidthM, halfWidthM, LOOSE_HALF_HEIGHT_M];
    const shelfPosition = add(position, [0, 0, -LOOSE_HALF_HEIGHT_M - SHELF_HALF_HEIGHT_M]);
    const shelfSize: Vector = [shelfHalfWidthM, shelfHalfWidthM, SHELF_HALF_HEIGHT_M];
    const isClear =
      layout.isClearOfHome({ ...ORIGIN, position }, [0.05, 0.05, 0.05], clearanceM) &&
      layout.isClearOfHome({ ...ORIGIN, position: shelfPosition }, shelfSize, clearanceM);
    if (!isClear || position[2] < 0.1 || loosePositions.some((other) => computeNorm(subtract(other, position)) < 0.45))
      continue;

    loosePositions.push(position);
    objects[`${name}_shelf`] = { shape: "box", size: add(shelfSize, shelfSize), position: shelfPosition };
    if (object.type === "sphere")
      objects[name] = { shape: "sphere", radius: LOOSE_HALF_HEIGHT_M, position, free: true };
    else if (isUrdf) objects[name] = { shape: "box", size: add(halfSize, halfSize), position, free: true };
    else {
      const isUpright = object.type === "cylinder";
      const solid = buildSolid(isUpright ? "cylinder" : "box", halfSize, ORIGIN);
      addBody(name, undefined, { ...ORIGIN, position }, { solids: [{ ...solid, halfSize }], isLoose: true });
    }
    if (object.isPushable) allowed.push(...linkNames.map((link): [string, string] => [link, name]));
    if (object.mayFall) allowed.push([name, "floor"]);
    if (zoneOffset) {
      const exempt = armParts.filter((part) => !isFixed(part)).map((part) => part.name);
      zones[`${name}_zone`] = {
        ...buildBoxZone(add(position, add(zoneOffset, zoneOffset)), [0.05, 0.05, 0.2]),
        exempt,
      };
    }
  }

  for (const [index, obstacle] of choices.obstacles.entries()) {
    const frame = { position: layout.locateAnchor(obstacle.anchor), orientation: convertRpy(obstacle.rpy) };
    const solid = buildSolid(obstacle.type, obstacle.halfSize, ORIGIN, isUrdf);
    const isNearObject = (position: Vector) =>
      computeNorm(subtract(position, frame.position)) < computeNorm(solid.halfSize) + 0.08;
    if (!layout.isClearOfHome(frame, solid.halfSize, clearanceM) || loosePositions.some(isNearObject)) continue;

    const name = `${namePrefix}obstacle_${index}`;
    obstacles.push(addBody(name, pickItem(parents, obstacle.parent), frame, { solids: [solid] }));
    if (obstacle.isAllowed) allowed.push([pickItem(linkNames, obstacle.anchor.link), name]);
  }

  for (const [index, zoneChoices] of choices.zones.entries()) {
    const zone = layout.buildZone(zoneChoices);
    const { exemptLink } = zoneChoices;
    const exempt = exemptLink === undefined ? undefined : [pickItem(linkNames, exemptLink)];
    if (zone) zones[`${namePrefix}zone_${index}`] = { ...zone, exempt };
  }
  if (choices.hasFloor || loosePositions.length > 0) objects.floor = { shape: "plane", position: [0, 0, 0] };
  return { parts, obstacles, objects, zones, allowed };
}

function isFixed(part: Part | undefined): boolean {
  return !part || (!part.joint && isFixed(part.parent));
}
