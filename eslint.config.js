import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

export default defineConfig(js.configs.recommended, {
  languageOptions: { globals: globals.browser },
  rules: {
    eqeqeq: "error",
    "no-shadow": "error",
    "no-var": "error",
    "prefer-const": "error",
    // Users' text must stay text.
    "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }))],
  },
});
