import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["target", "target/", "host/js/dist/", "host/js/generated/", "**/.wrangler/", "examples/browser/dist/"] },
  js.configs.recommended,
  { files: ["**/*.js"], languageOptions: { globals: globals.nodeBuiltin } },
  { files: ["tests/js/watched-worker.js"], languageOptions: { globals: { scheduler: "readonly" } } },
  { files: ["tests/js/browser/{page,worker}.js"], languageOptions: { globals: globals.browser } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }] },
  },
);
