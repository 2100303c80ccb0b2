// Usage: node imports.js COMPONENT. Prints the names of its imports and its exports.

import { readFile } from "node:fs/promises";

import { transpileBytes } from "@bytecodealliance/jco-transpile";

const options = { name: "component", instantiation: "async", wasiShim: false };
const { imports, exports } = await transpileBytes(await readFile(process.argv[2]), options);
console.log(JSON.stringify({ imports, exports }));
