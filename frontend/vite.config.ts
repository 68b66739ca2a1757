import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { defineConfig, type Plugin } from "vitest/config";

/** Write `.br` and `.gz` copies of each script and style sheet. The server selects one by `Accept-Encoding`. */
const precompressPlugin: Plugin = {
  name: "precompress",
  writeBundle({ dir = "" }, bundle) {
    for (const name of Object.keys(bundle).filter((name) => /\.(js|css)$/.test(name))) {
      const [path, bytes] = [join(dir, name), readFileSync(join(dir, name))];
      writeFileSync(`${path}.gz`, gzipSync(bytes, { level: 9 }));
      writeFileSync(`${path}.br`, brotliCompressSync(bytes));
    }
  },
};

export default defineConfig({
  base: "./", // the app may be served under any path
  plugins: [precompressPlugin],
  build: {
    outDir: "../static/app",
    emptyOutDir: true,
    manifest: "manifest.json",
    cssCodeSplit: false, // the server-rendered pages use the same style sheet
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 800,
    rolldownOptions: { input: "src/app/main.tsx", checks: { moduleLevelDirective: false } }, // ignore "use client"
  },
  test: { environment: "happy-dom", pool: "vmThreads" },
});
