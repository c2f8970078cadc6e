/**
 * The argument types of the typed clients. They reject a literal that the server would refuse, such as a misspelt
 * command or a position with two numbers. A `string` or a `number[]` compiles, and the server checks it.
 */
import type { CommandName } from "../events/commands.js";
import type { Reply } from "../protocol/replies.js";
import type { Arguments as ParsedArguments, RequestKind } from "../protocol/requests.js";

/** "steps" is a proposal's `command` when it has `steps`. */
type KnownCommand = CommandName | "steps";

/** Matches `number[]`, but no tuple or array literal that has items. */
type UnsizedArray = number[] & { 0?: never };
type Position = readonly [x: number, y: number, z: number] | UnsizedArray;
type Orientation = readonly [w: number, x: number, y: number, z: number] | UnsizedArray;

/** `Name` itself if it is valid or not a literal type; otherwise the valid names, for the compiler's message. */
type CheckName<Name, Valid> = Name extends Valid ? Name : string extends Name ? Name : Valid;

type Narrow<Value, Command, Absent> = Value extends (infer Item)[]
  ? Narrow<Item, Command, Absent>[]
  : Value extends object
    ? {
        [Key in keyof Value]:
          | NarrowField<Key, Value[Key], Command, Absent>
          | (undefined extends Value[Key] ? Absent : never);
      }
    : Value;

type NarrowField<Key, Value, Command, Absent> = Key extends "command"
  ? Command
  : Key extends "position"
    ? Position
    : Key extends "orientation"
      ? Orientation
      : Key extends "force"
        ? Value
        : Narrow<Value, Command, Absent>;

/** A request's arguments. */
export type Arguments<Kind extends RequestKind> = Narrow<ParsedArguments<Kind>, KnownCommand, undefined>;

/** What a client's method takes: `Arguments`, with null allowed for an optional key. */
export type Input<Kind extends RequestKind, Command = never> = Narrow<ParsedArguments<Kind>, Command, null | undefined>;

type ProposeInput<Name, StepName> = Omit<Input<"propose">, "command" | "steps"> & {
  command?: CheckName<Name, KnownCommand> | null;
  steps?:
    | (Omit<NonNullable<Input<"propose">["steps"]>[number], "command"> & {
        command?: CheckName<StepName, KnownCommand> | null;
      })[]
    | null;
};
type SubmittedProposal = { [Key in keyof Reply<"propose">]: NonNullable<Reply<"propose">[Key]> };

/** The reply has a proposal and a digest unless `preview_only` is true. */
export interface Propose {
  <Name extends string, StepName extends string>(
    args: ProposeInput<Name, StepName> & { preview_only?: false | null },
  ): Promise<SubmittedProposal>;
  <Name extends string, StepName extends string>(args: ProposeInput<Name, StepName>): Promise<Reply<"propose">>;
}
