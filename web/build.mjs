// Bundles the page into the folder given, by default the one from which the daemon serves it.
import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const target = process.argv[2] ?? "../src/byre/daemon/web/static";
const draft = `${target}.${process.pid}`;
mkdirSync(draft, { recursive: true });
try {
  const { metafile } = await build({
    entryPoints: { app: "src/main.tsx" },
    outdir: draft,
    bundle: true,
    splitting: true,
    format: "esm",
    minify: true,
    metafile: true,
    target: ["es2022", "safari16"],
    logLevel: "warning",
  });
  cpSync("public", draft, { recursive: true });
  for (const name of readdirSync(draft).filter((name) => /\.(js|css)$/.test(name))) {
    writeFileSync(join(draft, `${name}.gz`), gzipSync(readFileSync(join(draft, name)), { level: 9 }));
  }
  writeFileSync(join(draft, "LICENSES.txt"), licences(Object.keys(metafile.inputs)));
  rmSync(target, { recursive: true, force: true });
  renameSync(draft, target);
} finally {
  rmSync(draft, { recursive: true, force: true });
}

function licences(inputs) {
  const folders = new Set(inputs.flatMap((path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
  const texts = [...folders].sort().flatMap((folder) =>
    readdirSync(folder)
      .filter((name) => /^licen[cs]e/i.test(name))
      .map((name) => `${folder.replace("node_modules/", "")}\n\n${readFileSync(join(folder, name), "utf8")}`),
  );
  return texts.join("\n\n");
}
