// Asks the daemon for its status once a second, and hands it to each part of the page.
import { fetchStatus } from "./api.js";
import { find } from "./dom.js";
import { showGates } from "./explain.js";
import { searchKeys, showDeniedKeys, showStrayKeys } from "./keys.js";
import { showLimiters } from "./limiters.js";
import "./lookup.js";
import { showOutage, showOverview } from "./overview.js";
import { Repeater } from "./repeater.js";

const filter = find("filter", HTMLInputElement);

const overview = new Repeater(async (round) => {
  const status = await fetchStatus(round, filter.value);
  showOverview(status);
  showLimiters(status);
  showDeniedKeys(status);
  showStrayKeys(status);
  showGates(status);
}, showOutage);

function start() {
  overview.start();
  searchKeys();
}

filter.addEventListener("input", start);
start();
