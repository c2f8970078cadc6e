import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Browser, chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const UNPACK_DIRECTORY = fileURLToPath(new URL(".tools/chromium", import.meta.resolve("holdpoint/package.json")));

/** The browser that `CHROMIUM` names, or else the one on PATH, or else Debian's, unpacked into an ignored directory. */
export function launchChromium(): Promise<Browser> {
  const candidates = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((directory) => NAMES.map((name) => join(directory, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));

  const args = ["--enable-unsafe-swiftshader", "--disable-quic"];
  return chromium.launch({ args, ...(executablePath ? { executablePath } : getDebianLaunchOptions()) });
}

function getDebianLaunchOptions() {
  if (!existsSync(UNPACK_DIRECTORY)) unpackDebianChromium();

  const libraries = ["usr/lib", "lib"]
    .map((directory) => join(UNPACK_DIRECTORY, directory))
    .filter((directory) => existsSync(directory));
  const LD_LIBRARY_PATH = libraries
    .flatMap((directory) =>
      readdirSync(directory).flatMap((name) => [join(directory, name), join(directory, name, "pulseaudio")]),
    )
    .join(delimiter);
  const env = { ...process.env, LD_LIBRARY_PATH, FONTCONFIG_FILE: join(UNPACK_DIRECTORY, "fonts.conf") };
  return { executablePath: join(UNPACK_DIRECTORY, "usr/lib/chromium/chromium"), env };
}

/** With package lists of its own, so that it needs no root and changes nothing on the system. */
function unpackDebianChromium(): void {
  mkdirSync(dirname(UNPACK_DIRECTORY), { recursive: true });
  const tempDirectory = mkdtempSync(`${UNPACK_DIRECTORY}-`);
  const [lists, cache] = [join(tempDirectory, "lists"), join(tempDirectory, "cache")];
  for (const directory of [join(lists, "partial"), join(cache, "archives/partial")])
    mkdirSync(directory, { recursive: true });

  const settings = [`Dir::State::Lists=${lists}`, `Dir::Cache=${cache}`, "Debug::NoLocking=1"].flatMap((entry) => [
    "-o",
    entry,
  ]);
  const runApt = (...args: string[]) => execFileSync("apt-get", [...settings, "-qq", ...args], { stdio: "pipe" });
  try {
    process.stderr.write("There is no Chromium on PATH. Unpacking Debian's into .tools/chromium.\n");
    runApt("update");
    runApt(
      "install",
      "--download-only",
      "--reinstall",
      "--no-install-recommends",
      "chromium",
      "chromium-common",
      "fonts-dejavu-core",
    );
  } catch (cause) {
    throw new Error("The console's tests need Chromium or Chrome. Install one, or name it in CHROMIUM.", { cause });
  }

  for (const name of readdirSync(join(cache, "archives")).filter((entry) => entry.endsWith(".deb"))) {
    execFileSync("dpkg", ["-x", join(cache, "archives", name), tempDirectory]);
  }
  for (const directory of [lists, cache]) rmSync(directory, { recursive: true });
  writeFileSync(
    join(tempDirectory, "fonts.conf"),
    '<fontconfig><dir prefix="relative">usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>',
  );
  // Another test file may have unpacked it meanwhile.
  if (existsSync(UNPACK_DIRECTORY)) rmSync(tempDirectory, { recursive: true });
  else renameSync(tempDirectory, UNPACK_DIRECTORY);
}
