// The page's scripts are joined into one module. So a linted script names what it takes from others, and gives to them.
const rules = ["no-undef", "no-unused-vars", "no-shadow", "no-redeclare", "no-const-assign", "no-dupe-keys", "no-unreachable", "no-var", "prefer-const", "eqeqeq"];

export default [
  { rules: Object.fromEntries(rules.map((name) => [name, "error"])) },
  { files: ["src/**/*.js"], languageOptions: { sourceType: "script" } },
];
