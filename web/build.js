// Bundle each component with what it imports, into assets/web. With --check, fail if that folder is out of date.

import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { buildSync } from "esbuild";

const OUT = "../assets/web";
const REVIEW = ["action", "cards", "picker", "questions", "steps", "viewer"];
const SCRIPTS = {
  bridge: "app/bridge.js",
  replies: "app/replies.js",
  player: "player/page.js",
  "player-file": "player/file.js",
  heaps: "lesson/home.js",
  tour: "lesson/page.js",
  "lesson-file": "lesson/file.js",
  lab: "lab/page.js",
  ...Object.fromEntries(REVIEW.map((name) => [name, `review/${name}.js`])),
};
const STYLES = ["app/app.css", "player/player.css", "lesson/lesson.css", "review/review.css", "shared/file.css"];

const isCheck = process.argv.includes("--check");
const { outputFiles } = buildSync({
  entryPoints: [
    ...Object.entries(SCRIPTS).map(([out, source]) => ({ in: source, out })),
    ...STYLES.map((source) => ({ in: source, out: basename(source, ".css") })),
  ],
  outdir: OUT,
  bundle: true,
  format: "esm",
  minify: true,
  charset: "utf8",
  banner: Object.fromEntries(["js", "css"].map((kind) => [kind, "/* Built from web/ by `make web`. */"])),
  write: !isCheck,
});

if (isCheck) {
  const built = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
  const stored = new Map(readdirSync(OUT).map((name) => [name, readFileSync(`${OUT}/${name}`, "utf8")]));
  const stale = [...new Set([...built.keys(), ...stored.keys()])].filter(
    (name) => built.get(name) !== stored.get(name),
  );
  if (stale.length) {
    console.error(`These files in assets/web are out of date: ${stale.join(", ")}. Run \`make web\`.`);
    process.exit(1);
  }
}
