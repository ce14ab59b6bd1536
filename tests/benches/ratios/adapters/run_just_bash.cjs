// Runs SCRIPT in DIRECTORY with just-bash, and writes the seconds that it took to CLOCK.

const { writeFileSync } = require("node:fs");
const { Bash, OverlayFs } = require("just-bash");

const PLENTY = 2 ** 40;
const LIMITS = [
  "maxArrayElements",
  "maxAwkIterations",
  "maxCommandCount",
  "maxGlobOperations",
  "maxInputBytes",
  "maxJqIterations",
  "maxLiveBytes",
  "maxLoopIterations",
  "maxOutputSize",
  "maxQueryElements",
  "maxSedIterations",
  "maxStringLength",
  "maxTraversalEntries",
  "maxTraversalWork",
  "maxWorkUnits",
];

async function main(directory, script, clock) {
  const bash = new Bash({
    fs: new OverlayFs({ root: directory, mountPoint: "/d", maxFileReadSize: PLENTY }),
    cwd: "/d",
    env: { LC_ALL: "C" },
    executionLimits: Object.fromEntries(LIMITS.map((name) => [name, PLENTY])),
  });
  await bash.exec("echo ready");
  const start = performance.now();
  const result = await bash.exec(script);
  writeFileSync(clock, String((performance.now() - start) / 1000));
  process.stdout.write(result.stdout);
  process.stderr.write(result.stderr);
  process.exitCode = result.exitCode;
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
