// @vitest-environment node

/** Checks the direction of every import in `src`, including type-only and dynamic imports and those of tests. */

import { globSync, readFileSync } from "node:fs";
import { join, posix, sep } from "node:path";
import { type ESTree, parseSync, Visitor } from "vite";
import { expect, test } from "vitest";

/**
 * The directories of `src`, from the top layer down. A directory may import only itself and lower layers.
 * "tasks/*" stands for each task's directory, so tasks cannot import each other.
 */
const LAYERS = [
  ["app"],
  ["tasks/*"],
  ["review"],
  ["cases"],
  ["shell"],
  ["people"],
  ["sync"],
  ["ui", "canvas"],
  ["api"],
];

const SOURCE_DIRECTORY = join(import.meta.dirname, "..");

/** Return the layer directory that contains `path`, and its index in `LAYERS` (-1 if it is in no layer). */
function getLayer(path: string) {
  const directory = /^(tasks\/[^/.]+|[^/]+)(?=\/|$)/.exec(path)?.[0] ?? path;
  const pattern = directory.replace(/\/.*/, "/*");
  return { directory, index: LAYERS.findIndex((layer) => layer.includes(pattern)) };
}

/** Return the module specifiers in `source`. A computed specifier is returned as undefined. */
function findSpecifiers(path: string, source: string) {
  if (path.endsWith(".css")) return Array.from(source.matchAll(/@import (?:url\()?"(.*?)"/g), (match) => match[1]);
  const specifiers: (string | undefined)[] = [];
  function addSpecifier(node: { source: ESTree.Expression | null }) {
    if (node.source) specifiers.push(node.source.type === "Literal" ? String(node.source.value) : undefined);
  }
  const { program, errors } = parseSync(path, source);
  if (errors[0]) throw new SyntaxError(`${path}: ${errors[0].message}`);
  new Visitor({
    ImportDeclaration: addSpecifier,
    ImportExpression: addSpecifier,
    ExportNamedDeclaration: addSpecifier,
    ExportAllDeclaration: addSpecifier,
    TSImportType: addSpecifier,
  }).visit(program);
  return specifiers;
}

function findViolations(path: string, source: string) {
  const importer = getLayer(path);
  if (importer.index < 0) return [`${path} is in no layer`];
  return findSpecifiers(path, source).flatMap((specifier) => {
    if (specifier === undefined || specifier.startsWith("/")) return `${path} has a computed or absolute import`;
    if (!specifier.startsWith(".")) return [];
    const importedPath = posix.join(posix.dirname(path), specifier);
    if (/^\.\.\/\.\.\/structip_web\/.*\.json$/.test(importedPath)) return []; // a data table shared with Python
    const imported = getLayer(importedPath);
    const isAllowed = imported.directory === importer.directory || imported.index > importer.index;
    return isAllowed ? [] : `${path} must not import ${specifier}`;
  });
}

test("every source file is in a layer and imports only lower layers", () => {
  const paths = globSync("**/*.{ts,tsx,mts,js,jsx,mjs,css}", { cwd: SOURCE_DIRECTORY });
  expect(paths).toContain(join("app", "main.tsx"));
  const violations = paths.flatMap((path) =>
    findViolations(path.replaceAll(sep, "/"), readFileSync(join(SOURCE_DIRECTORY, path), "utf8")),
  );
  expect(violations).toEqual([]);
});

test.each([
  ["an upward import", "ui/a.ts", 'import { b } from "../sync/b";'],
  ["a type-only import", "cases/a.ts", 'import type { B } from "../review/b";'],
  ["an inline import type", "cases/a.ts", 'type B = import("../review/b").B;'],
  ["a dynamic import", "cases/a.ts", 'const loadB = () => import("../tasks/matching/b");'],
  ["a computed import", "cases/a.ts", "const loadModule = (path: string) => import(path);"],
  ["an absolute import", "cases/a.ts", 'import "/src/app/b";'],
  ["a named re-export", "api/a.ts", 'export { b } from "../ui/b";'],
  ["a wildcard re-export", "api/a.ts", 'export * from "../ui/b";'],
  ["a style sheet import", "ui/a.css", '@import "../cases/b.css";'],
  ["an import within a layer", "canvas/a.ts", 'import "../ui/b";'],
  ["an import between tasks", "tasks/karyotype/model/a.ts", 'import "../../matching";'],
  ["an import from outside the layers", "app/a.ts", 'import "../../b";'],
  ["an unknown directory", "utils/a.ts", ""],
  ["a file outside the layer directories", "a.ts", ""],
  ["a file shared between tasks", "tasks/a.ts", ""],
])("%s is a violation", (_, path, source) => {
  expect(findViolations(path, source)).toHaveLength(1);
});
