// The rules for the page and for its tests.

import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

const parsesHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc", "setHTMLUnsafe"];

export default defineConfig(
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { curly: ["error", "multi-line"], eqeqeq: "error", "no-nested-ternary": "error" },
  },
  { files: ["test/**"], languageOptions: { globals: globals.node } },
  {
    files: ["assets/**"],
    rules: {
      "no-restricted-properties": [
        "error",
        ...parsesHtml.map((property) => ({ property, message: "An agent's text stays text." })),
      ],
    },
  },
);
