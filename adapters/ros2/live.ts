import { setTimeout as sleep } from "node:timers/promises";
import type { Device } from "../../src/device/device.js";
import { type Model, ModelError } from "../../src/device/model.js";
import { describeFeed, Feed, type Joints, selectJoints } from "./feed.js";
import { collectJointNames } from "./joint-state.js";
import type { Options } from "./options.js";
import { Subscription } from "./rosbridge.js";

const FIRST_MESSAGE_TIMEOUT_MS = 3000;
/** The wait after the first message, to discover the joints of other publishers. */
const DISCOVERY_WINDOW_MS = 1000;
const POLL_MS = 50;

/** `url` may contain a secret, so it is omitted from the manifest and from error messages. */
export async function packLive(url: string, options: Options): Promise<Model> {
  if (!URL.canParse(url) || new URL(url).hash) throw new ModelError("it is not a valid WebSocket address");

  const { topic } = options;
  const joints = selectJoints(options.joints ?? (await discoverJoints(url, topic)), options);
  return { adapter: "ros2", id: "rosbridge", entry: null, files: {}, options: { topic, joints }, local: { url } };
}

async function discoverJoints(url: string, topic: string): Promise<Set<string>> {
  const jointNames = new Set<string>();
  const subscription = new Subscription(url, topic, (message) => collectJointNames(jointNames, message));

  for (let waitedMs = 0; jointNames.size === 0 && waitedMs < FIRST_MESSAGE_TIMEOUT_MS; waitedMs += POLL_MS)
    await sleep(POLL_MS);
  if (jointNames.size > 0) await sleep(DISCOVERY_WINDOW_MS);

  const { connected, failure = "no answer" } = subscription;
  subscription.close();
  if (jointNames.size > 0) return jointNames;

  const { host } = new URL(url);
  const cause = connected
    ? `the rosbridge at ${host} sent no JointState on ${topic} within ${FIRST_MESSAGE_TIMEOUT_MS / 1000} s`
    : `no rosbridge answers at ${host} (${failure})`;
  throw new ModelError(`${cause}. To start without it, list its joints under \`options.joints\``);
}

export function openLive({ options, local }: Model): Device {
  const { topic, joints } = options as { topic: string; joints: Joints };
  const getMonotonicS = () => performance.now() / 1000;

  const latest = new Feed(joints);
  let subscription: Subscription | undefined;

  return {
    description: describeFeed("live", joints),
    listen() {
      subscription ??= new Subscription(local?.url as string, topic, (message) =>
        latest.applyMessage(message, getMonotonicS()),
      );
    },
    createSimulator: () =>
      new Feed(joints, (feed) => {
        feed.restore(latest.save());
        feed.updateAges(getMonotonicS(), subscription?.connected ?? false);
      }),
  };
}
