// Bundles the UI into the folder given, or else into the package beside this one.
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { build } from "esbuild";

const target = process.argv[2] ?? "../fluksio_web/static";
const options = {
  outdir: target,
  entryNames: "[name]-[hash]",
  loader: { ".woff2": "file", ".svg": "copy" },
  bundle: true,
  minify: true,
  target: "es2022",
  legalComments: "none",
  metafile: true,
  write: false,
};
// The editor is larger than all the rest, and only a flow's page fetches it.
const editor = await build({ ...options, entryPoints: ["src/flows/codemirror.ts"], format: "esm" });
const main = await build({
  ...options,
  entryPoints: ["src/main.tsx", "src/icon.svg"],
  define: { EDITOR_URL: JSON.stringify(`/assets/${basename(editor.outputFiles[0].path)}`) },
});

await rm(target, { recursive: true, force: true });
await mkdir(join(target, "assets"), { recursive: true });
let page = await readFile("src/index.html", "utf8");
for (const file of [...main.outputFiles, ...editor.outputFiles]) {
  const name = basename(file.path);
  await writeFile(join(target, "assets", name), file.contents);
  page = page.replace(`/assets/${name.replace(/-\w+\./, ".")}"`, `/assets/${name}"`);
}
await writeFile(join(target, "index.html"), page);

// The bundle holds others' code, whose licences ask to travel with it.
const folders = Object.keys({ ...main.metafile.inputs, ...editor.metafile.inputs }).flatMap(
  (path) => path.match(/^node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [],
);
let notices = "";
for (const folder of new Set(folders)) {
  const read = (name) => readFile(join(folder, name), "utf8");
  const licence = await read("LICENSE").catch(() => read("LICENSE.md"));
  notices += `${folder.replace("node_modules/", "")}\n\n${licence}\n\n`;
}
await writeFile(join(target, "licences.txt"), notices);
