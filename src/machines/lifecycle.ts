import type { AnyActor, AnyStateMachine, StateValue } from "xstate";
import { createActor, initialTransition, pathToStateValue, transition } from "xstate";
import type { EventType } from "../events/events.js";

/** The log contains an event that is not valid in the preceding state. */
export class IllegalEventError extends Error {
  override readonly name = "IllegalEventError";
}

/** An actor of `machine` that throws on an illegal event. Its guards and actions must be pure. */
export class Lifecycle {
  private readonly actor: AnyActor;
  /** The last event type, if it changed neither state nor context. A repeat is skipped: most events are slices. */
  private noOpType: EventType | undefined;

  /** Resumes at the dotted path `state` with `context`, or starts at the initial state if `state` is omitted. */
  constructor(
    private readonly machine: AnyStateMachine,
    state?: string,
    context: object = machine.config.context ?? {},
  ) {
    const snapshot = state ? machine.resolveState({ value: pathToStateValue(state.split(".")), context }) : undefined;
    this.actor = createActor(machine, { snapshot }).start();
  }

  /** A dotted path, such as `stopped.holding`. */
  get state(): string {
    return formatStatePath(this.actor.getSnapshot().value);
  }

  get ended(): boolean {
    return this.actor.getSnapshot().status === "done";
  }

  can(type: EventType): boolean {
    return this.actor.getSnapshot().can({ type });
  }

  send(type: EventType): void {
    if (type === this.noOpType) return;
    if (!this.can(type)) {
      const expected = this.machine.events.filter((candidate) => this.can(candidate)).join(", ") || "no event";
      throw new IllegalEventError(`${type} is illegal in ${this.machine.id} state ${this.state}; expected ${expected}`);
    }

    const previous = this.actor.getSnapshot();
    this.actor.send({ type });
    const next = this.actor.getSnapshot();
    this.noOpType = next.context === previous.context && next.matches(previous.value) ? type : undefined;
  }
}

export interface Transition {
  from: string;
  event: EventType;
  to: string;
}

/** Every transition that is reachable from the initial state and context of `machine`, between leaf states. */
export function listTransitions(machine: AnyStateMachine): Transition[] {
  const transitions = new Map<string, Transition>();
  const [initial] = initialTransition(machine);
  // A Map iterator also visits the entries that are added during iteration.
  const snapshots = new Map([["", initial]]);

  for (const snapshot of snapshots.values()) {
    for (const event of machine.events.filter((type) => snapshot.can({ type }))) {
      const [next] = transition(machine, snapshot, { type: event });
      const [from, to] = [formatStatePath(snapshot.value), formatStatePath(next.value)];
      transitions.set(`${from} ${event} ${to}`, { from, event, to });
      snapshots.getOrInsert(JSON.stringify([to, next.context]), next);
    }
  }
  return [...transitions.values()];
}

function formatStatePath(value: StateValue): string {
  if (typeof value === "string") return value;
  return Object.entries(value)
    .map(([parent, child]) => `${parent}.${formatStatePath(child as StateValue)}`)
    .join();
}
