// Tells how a piece of work is going, in a live region.

import { button, when } from "./dom.js";

export function tell(status, text, state = "") {
  status.replaceChildren(text ?? "");
  status.dataset.state = state;
}

// Runs one piece of work at a time. A newer one cancels the older. What it returns is told.
export function runner(status) {
  let current;
  return async function run(busy, work) {
    current?.abort();
    const { signal } = (current = new AbortController());
    const progress = (text) => signal.aborted || tell(status, text, "busy");
    progress(busy);
    try {
      const outcome = await work(signal, progress);
      if (!signal.aborted) tell(status, outcome);
    } catch (error) {
      if (signal.aborted) return;
      tell(status, error.message, "error");
      if (error.mayPass)
        status.append(
          " ",
          button("Try again", () => run(busy, work), { className: "retry" }),
        );
    }
  };
}

when("recovered", () => {
  for (const retry of document.querySelectorAll(".retry")) retry.click();
});
