// Asks the daemon for its status once a second, and hands it to each part of the page.
import { fetchStatus } from "./api.js";
import { find } from "./dom.js";
import { showGates } from "./explain.js";
import { filter } from "./filter.js";
import { searchKeys, showStrayKeys } from "./keys.js";
import { order, showLimiters } from "./limiters.js";
import "./lookup.js";
import { showOutage, showOverview } from "./overview.js";
import { followRefusals } from "./refusals.js";
import { Repeater } from "./repeater.js";

const overview = new Repeater(async (round) => {
  const status = await fetchStatus(round, filter.value, order);
  showOverview(status);
  showLimiters(status);
  followRefusals(status);
  showStrayKeys(status);
  showGates(status);
}, showOutage);

function start() {
  overview.start();
  searchKeys();
}

filter.addEventListener("input", start);
find("limiter-head", HTMLElement).addEventListener("click", () => overview.start());
start();
