import { CdrReader } from "@foxglove/cdr";
import { z } from "zod";

export const JOINT_STATE_TYPE = "sensor_msgs/msg/JointState";
const MAX_JOINT_NAMES = 4096;

/** An array whose length differs from that of `name` is ignored. */
export type JointState = z.output<typeof JsonJointState>;

/** Needs no schema, since the layout is the same in every ROS 2 release. Throws on invalid bytes. */
export function decodeCdr(bytes: Uint8Array): JointState {
  const reader = new CdrReader(bytes);
  const readLength = () => {
    const length = reader.sequenceLength();
    if (length > MAX_JOINT_NAMES) throw new RangeError(`it lists ${length} joints; the limit is ${MAX_JOINT_NAMES}`);
    return length;
  };
  // The reader's array methods can return views past the end of the message.
  const readNumbers = () => {
    const values: number[] = [];
    for (let remaining = readLength(); remaining > 0; remaining--) values.push(reader.float64());
    return values;
  };

  const stamp = { sec: reader.int32(), nanosec: reader.uint32() };
  reader.string();
  return {
    stamp,
    name: reader.stringArray(readLength()),
    position: readNumbers(),
    velocity: readNumbers(),
    effort: readNumbers(),
  };
}

/** rosbridge writes NaN as null. */
const Values = z.array(z.number().nullable()).max(MAX_JOINT_NAMES).default([]);

export const JsonJointState = z
  .object({
    header: z.object({ stamp: z.object({ sec: z.number(), nanosec: z.number() }) }),
    name: z.array(z.string()).max(MAX_JOINT_NAMES),
    position: Values,
    velocity: Values,
    effort: Values,
  })
  .transform(({ header, ...rest }) => ({ stamp: header.stamp, ...rest }));

export function collectJointNames(jointNames: Set<string>, { name }: JointState): void {
  for (const each of name) if (jointNames.size < MAX_JOINT_NAMES) jointNames.add(each);
}
