// Asks the daemon for its status once a second, and hands it to each part of the page.
import { fetchStatus, messageOf } from "./api.js";
import { find } from "./dom.js";
import { refreshLookup, showKeys } from "./keys.js";
import { showLimiters } from "./limiters.js";
import { showOutage, showOverview } from "./overview.js";

const INTERVAL_MS = 1000;

const filter = find("filter", HTMLInputElement);
let timer = 0;
// Only the latest round shows its answer and starts the next, so answers cannot overtake each other.
let latestRound = 0;

async function refresh() {
  clearTimeout(timer);
  const round = ++latestRound;
  try {
    const status = await fetchStatus(filter.value);
    if (round !== latestRound) return;
    showOverview(status);
    showLimiters(status);
    showKeys(status);
    await refreshLookup();
  } catch (error) {
    if (round === latestRound) showOutage(messageOf(error));
  }
  if (round === latestRound) timer = setTimeout(refresh, INTERVAL_MS);
}

filter.addEventListener("input", refresh);
refresh();
