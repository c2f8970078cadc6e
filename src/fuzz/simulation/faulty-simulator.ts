import type { LiveReadings, Simulator, Tools } from "../../device/device.js";
import type { Load } from "../../events/motion.js";
import type { CollisionScene } from "../../geometry/collision-scene.js";
import type { SimulatorOracle } from "../checker/simulator-oracle.js";
import { type FaultInjector, InjectedFaultError, type SimulatorFault } from "../faults.js";

const UNRECORDED_TORQUE = 0.3;
/** Faults are scheduled in steps, and setting an offset takes none. */
const STEPS_PER_OFFSET = 100;

export interface FaultOptions {
  injector: FaultInjector<SimulatorFault>;
  joint: string | undefined;
  onFault(fault: SimulatorFault): void;
  onStep?: (() => void) | undefined;
}

/** Injects faults into a simulator, and reports every call to `oracle`, if given. */
export class FaultySimulator implements Simulator {
  readonly readings: LiveReadings;
  readonly setpoints: Float64Array;
  readonly scene?: CollisionScene;
  readonly tools?: Tools;
  private injectedWarning: string | undefined;
  private loads: readonly Load[] = [];

  constructor(
    private readonly inner: Simulator,
    private readonly faults: FaultOptions,
    private readonly oracle?: SimulatorOracle,
  ) {
    this.readings = inner.readings;
    this.setpoints = inner.setpoints;
    this.scene = inner.scene;
    this.tools = inner.tools && this.wrapTools(inner.tools);
    if (oracle) oracle.simulator = inner;
  }

  step(): void {
    this.oracle?.beforeStep();
    this.faults.onStep?.();
    this.inner.step();
    this.injectFault(1);
    this.oracle?.execution?.afterStep();
  }

  hold(): void {
    const before = this.setpoints.slice();
    this.inner.hold();
    this.oracle?.afterHold(before, this.setpoints);
  }

  load(loads: readonly Load[]): void {
    this.loads = loads;
    this.inner.load(loads);
  }

  sensors(): ArrayLike<number> {
    return this.inner.sensors();
  }

  warning(): string | undefined {
    return this.injectedWarning ?? this.inner.warning();
  }

  save(): Uint8Array {
    const bytes = this.inner.save();
    this.oracle?.resolveExecution()?.afterSave(bytes);
    return bytes;
  }

  restore(bytes: Uint8Array): void {
    const { injector, onFault } = this.faults;
    if (injector.plan?.fault === "simulator cannot restore") {
      injector.plan = undefined;
      onFault("simulator cannot restore");
      throw new InjectedFaultError("the state cannot be restored");
    }

    this.injectedWarning = undefined;
    this.loads = [];
    this.oracle?.resolveExecution()?.beforeRestore(bytes);
    this.inner.restore(bytes);
  }

  private wrapTools(tools: Tools): Tools {
    return {
      get offsets() {
        return tools.offsets;
      },
      setOffset: (tool, offsetUm) => {
        this.oracle?.beforeToolUpdate(tool, offsetUm);
        tools.setOffset(tool, offsetUm);
        this.injectFault(STEPS_PER_OFFSET);
      },
      change: (tool) => {
        this.oracle?.beforeToolUpdate(tool);
        tools.change(tool);
      },
    };
  }

  private injectFault(stepCount: number) {
    const { injector, joint, onFault } = this.faults;
    const fault = injector.plan?.fault !== "simulator cannot restore" && injector.pollFault(stepCount)?.fault;
    const needsJoint = fault === "simulator departs from its twin" || fault === "simulator reads NaN";
    if (!fault || (needsJoint && !joint)) return;
    onFault(fault);

    if (fault === "simulator departs from its twin") {
      this.inner.load([...this.loads, { joint: joint as string, torque: UNRECORDED_TORQUE }]);
      return;
    }
    this.oracle?.execution?.onFailure(fault !== "simulator warns");
    if (fault === "simulator reads NaN") this.readings.vel.fill(NaN);
    else if (fault === "simulator warns") this.injectedWarning = "it is\n\u001b[31munstable";
    else throw new InjectedFaultError("the engine\r\n\u202egave up");
  }
}
