// Turns the component into core modules and two sets of bindings, in generated/.
// Node's bindings block on storage calls. Those of workerd and of browsers suspend through JSPI.

import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

import { transpileBytes } from "@bytecodealliance/jco-transpile";

import { withImportedMemory } from "./import-memory.js";

const CORE = "lakelet.core.wasm";
const WAITING_STORE_CALLS = "read inspect list put flush publish replace delete latest-snapshot".split(" ");

const output = join(import.meta.dirname, "../generated");

const built = process.env.LAKELET_COMPONENT ?? join(import.meta.dirname, "../../../target/lakelet.wasm");
const component = await readFile(built).catch((error) => {
  console.error(`${error.message}\nRun \`make js\`, or set LAKELET_COMPONENT.`);
  process.exit(1);
});

async function transpile(options) {
  const shared = { name: "lakelet", instantiation: "async", wasiShim: false, nodejsCompat: false, base64Cutoff: 0 };
  return (await transpileBytes(component, { ...shared, noComponentErrorWrapping: true, ...options })).files;
}

async function save(name, contents) {
  await mkdir(dirname(join(output, name)), { recursive: true });
  await writeFile(join(output, name), contents);
}

const blocking = await transpile({ perfSyncFastPath: true });
const core = new WebAssembly.Module(blocking[CORE]);
const suspending = await transpile({
  asyncMode: "jspi",
  asyncImports: [
    ...WAITING_STORE_CALLS.map((name) => `lakelet:paimon/storage#[method]store.${name}`),
    "lakelet:paimon/storage#[method]upload.write",
    "lakelet:paimon/storage#[method]upload.finish",
    "lakelet:paimon/runtime#pause",
  ],
  // Any call may reach storage.
  asyncExports: WebAssembly.Module.exports(core)
    .map(({ name }) => name.replace(/@[\d.]+#/, "#"))
    .filter((name) => /^lakelet:paimon\/\w+#(\[(method|static)\]|list-tables)/.test(name)),
});

// workerd never frees a MessagePort's listener, nor so the instance behind it. Without ports, jco uses timers.
suspending["lakelet.js"] = `${new TextDecoder().decode(suspending["lakelet.js"])}\nconst MessageChannel = undefined;\n`;

// tsc would leave the output of a renamed source in the package.
for (const folder of [output, join(output, "../dist")]) await rm(folder, { recursive: true, force: true });
const { module, pages } = withImportedMemory(blocking[CORE]);
await save(CORE, module);
await save("memory.js", `export const initialPages = ${pages};\n`);
await save("memory.d.ts", "export const initialPages: number;\n");

// Both sets of bindings run the one core module.
const modulesOf = (files) =>
  Object.keys(files)
    .filter((name) => name.endsWith(".wasm"))
    .map((name) => [name, name === CORE ? `../${name}` : `./${name}`]);

for (const [folder, files] of Object.entries({ blocking, suspending })) {
  for (const [name, contents] of Object.entries(files)) if (name !== CORE) await save(`${folder}/${name}`, contents);
  // Bundlers know this form, and copy the files that it names.
  const urls = modulesOf(files).map(([name, path]) => `  "${name}": new URL("${path}", import.meta.url),\n`);
  await save(`${folder}/files.js`, `export const files = {\n${urls.join("")}};\n`);
  await save(`${folder}/files.d.ts`, "export const files: Record<string, URL>;\n");
}

// Workers compile no WebAssembly at run time, so each module is an import.
const imports = modulesOf(suspending).map(([, path], index) => `import module${index} from "${path}";\n`);
const members = modulesOf(suspending).map(([name], index) => `  "${name}": module${index},\n`);
await save("suspending/modules.js", `${imports.join("")}export const modules = {\n${members.join("")}};\n`);
await save("suspending/modules.d.ts", "export const modules: Record<string, WebAssembly.Module>;\n");
