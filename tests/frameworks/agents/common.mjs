// What every agent in JavaScript shares: its tools' results, and the loop that takes runs. It follows harbour.py.

import { createInterface } from "node:readline";

const sailing = (_, n) => `Sailing ${String(n).padStart(5, "0")} left the quay on time too.\n`;

export const question = "When can I sail?";
export const results = {
  ferries: async ({ port }) => `${port}: 09:00 and 14:30`,
  archive: async () => Array.from({ length: 10000 }, sailing).join(""),
};

// `agentFor` gives an object with a method for each step of the run.
export async function takeRuns(agentFor, flush) {
  const answer = console.log;
  console.log = console.info = console.error;
  for await (const line of createInterface({ input: process.stdin })) {
    const run = JSON.parse(line);
    const agent = agentFor(run);
    const errors = [];
    for (const step of run.steps) {
      try {
        await agent[step]();
        errors.push(null);
      } catch (error) {
        console.error(error);
        errors.push(String(error));
      }
    }
    await flush();
    answer(JSON.stringify(errors));
  }
}
