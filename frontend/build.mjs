// Bundles each script in src/pages/ and each style sheet in styles/ into dist/, which the server serves as /static.
import { build } from "esbuild";

await build({
  entryPoints: ["src/pages/*.ts", "styles/*.css", "icon.svg"],
  loader: { ".svg": "copy" },
  entryNames: "[name]",
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  logLevel: "warning",
});
