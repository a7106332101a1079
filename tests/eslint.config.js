// Run from the project's root: eslint -c tests/eslint.config.js
import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["build*/", "tools/clients/node/dist/"] },
  js.configs.recommended,
  { files: ["daemon/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**/*.js"], languageOptions: { globals: globals.node } },
  { files: ["tools/**/*.js"], languageOptions: { globals: globals.node, sourceType: "commonjs" } },
  ...typescript.configs.strictTypeChecked.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { files: ["**/*.ts"], languageOptions: { parserOptions: { projectService: true } } },
];
