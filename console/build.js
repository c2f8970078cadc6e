/** Bundles the console into dist/console, with the licence of every bundled package. */
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const root = `${import.meta.dirname}/../`;
rmSync(`${root}dist/console`, { recursive: true, force: true });

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: ["main.tsx", "styles/console.css", "index.html", "icon.svg"].map((file) => `console/${file}`),
  entryNames: "[name]",
  outdir: "dist/console",
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  splitting: true,
  format: "esm",
  target: ["chrome120", "firefox121", "safari17.5"],
  minify: true,
  metafile: true,
});

const packagePaths = Object.keys(metafile.inputs).flatMap(
  (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
);
// zod would make the bundle five times larger, and its use of `new Function` violates the page's CSP.
if (packagePaths.some((path) => path.endsWith("/zod"))) throw new Error("The console must not import a zod schema.");

const licences = [...new Set(packagePaths)].map((path) => {
  const name = path.split("node_modules/").at(-1);
  return `${name}\n\n${readFileSync(`${root}${path}/LICENSE`, "utf8")}`;
});
writeFileSync(`${root}dist/console/licences.txt`, licences.join("\n\n"));
