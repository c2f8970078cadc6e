import type { RenderableProps } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Envelope } from "../../src/events/envelope.js";
import type { Geometry } from "../../src/protocol/visual-geometry.js";
import type { SceneRenderer } from "../scene/scene-renderer.js";
import { type SceneFrame, type SceneSetup, VIEWS, type View } from "../scene/scene-state.js";
import { isDarkMode } from "../state/media.js";
import { createClient } from "../state/session.js";
import { SegmentedControl } from "./primitives.js";

const VIEW_NAMES = Object.keys(VIEWS) as View[];
const MAX_CACHED_MODELS = 4;
const geometryCache = new Map<string, Promise<Geometry>>();
let isWebGlAvailable: boolean | undefined;

/** The 3D view. three.js is loaded on first use. */
export function Viewport({ setup, frame, children }: RenderableProps<{ setup: SceneSetup; frame: SceneFrame }>) {
  const container = useRef<HTMLDivElement>(null);
  const [result, setResult] = useState<SceneRenderer | Error>();
  const [view, setView] = useState<View>("angle");

  useEffect(() => {
    const rendererPromise = createRenderer(container.current as HTMLElement, setup.model_sha256);
    rendererPromise.then(setResult, setResult);
    return () => void rendererPromise.then((created) => created.dispose()).catch(() => {});
  }, [setup.model_sha256]);

  const renderer = result instanceof Error ? undefined : result;
  useEffect(() => renderer?.configure(setup), [renderer, setup, isDarkMode.value]);
  useEffect(() => renderer?.setFrame(frame), [renderer, frame]);

  if (result instanceof Error)
    return <p class="no-3d">There is no 3D view: {result.message} The plots and figures are complete without it.</p>;

  const selectView = (selected: View) => {
    setView(selected);
    renderer?.setView(selected);
  };
  return (
    <div class="viewport">
      <div ref={container} class="canvas" role="img" aria-label="The machine in 3D" />
      {renderer ? (
        <SegmentedControl label="Point of view" options={VIEW_NAMES} value={view} onChange={selectView} />
      ) : (
        <p class="placeholder">Loading the model…</p>
      )}
      {children}
    </div>
  );
}

type LegendProps = { envelope: Envelope; showPredicted?: boolean; showReal?: boolean };

export function Legend({ envelope, showPredicted, showReal }: LegendProps) {
  const zoneKinds = Object.values(envelope.zones ?? {}).map(({ keep }) => keep);
  const renderEntry = (label: string, color: string) => <li style={{ "--swatch": `var(--${color})` }}>{label}</li>;

  return (
    <ul class="legend">
      {showPredicted && renderEntry("Predicted", "predicted")}
      {showReal && renderEntry("Real", "real")}
      {envelope.workspace && renderEntry("Workspace", "workspace")}
      {zoneKinds.includes("out") && renderEntry("Keep out", "keep-out")}
      {zoneKinds.includes("in") && renderEntry("Keep in", "keep-in")}
    </ul>
  );
}

export function hasWebGl(): boolean {
  isWebGlAvailable ??= document.createElement("canvas").getContext("webgl2") !== null;
  return isWebGlAvailable;
}

async function createRenderer(container: HTMLElement, model_sha256: string): Promise<SceneRenderer> {
  if (!hasWebGl()) throw new Error("this browser has no WebGL.");

  const [{ SceneRenderer }, geometry] = await Promise.all([
    import("../scene/scene-renderer.js"),
    loadGeometry(model_sha256),
  ]);
  return new SceneRenderer(container.appendChild(document.createElement("canvas")), geometry);
}

function loadGeometry(model_sha256: string): Promise<Geometry> {
  const geometry = geometryCache.get(model_sha256) ?? createClient().geometry(model_sha256);
  if (geometryCache.size >= MAX_CACHED_MODELS) geometryCache.clear();
  geometryCache.set(model_sha256, geometry);

  geometry.catch(() => geometryCache.delete(model_sha256));
  return geometry;
}
