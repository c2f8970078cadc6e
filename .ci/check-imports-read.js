/** dependency-cruiser passes silently when it cannot read TypeScript, so make sure that it saw every file. */
import { execSync } from "node:child_process";

const runCommand = (command) => execSync(command, { encoding: "utf8", maxBuffer: 1e8 });

const { modules, summary } = JSON.parse(runCommand("npx depcruise src adapters console --output-type json"));
const read = new Set(modules.map(({ source }) => source));
const files = runCommand("git ls-files src adapters console")
  .split("\n")
  .filter((file) => /\.tsx?$/.test(file));

const unread = files.filter((file) => !read.has(file));
if (files.length === 0 || unread.length > 0 || summary.totalDependenciesCruised < files.length) {
  console.error(
    `The import check followed ${summary.totalDependenciesCruised} imports, and missed: ${unread.join(", ")}`,
  );
  process.exit(1);
}
console.log(`It read all ${files.length} modules and ${summary.totalDependenciesCruised} imports.`);
