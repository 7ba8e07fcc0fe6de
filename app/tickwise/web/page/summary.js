// The state of the service, and the row of figures.

import { byId, show } from "./dom.js";
import { count, duration, fixed, iso, percent, priceDecimals } from "./format.js";
import { fits } from "./model.js";

const STALE_SECONDS = 10;

export function drawSummary(view) {
  const { status, chain, symbol } = view;
  const age = chain && view.pricedAt != null ? Math.max(0, performance.now() / 1000 - view.pricedAt) : null;
  const [state, name, advice = ""] = stateOf(view, age);
  document.body.dataset.state = state;
  show("state", name);
  show("banner", advice);
  byId("banner").hidden = !advice;
  byId("login").hidden = state !== "locked";

  const spot = status?.time ? fixed(status.spot, priceDecimals(status.spot)) : "–";
  document.title = symbol ? `${symbol} ${spot} · Tickwise` : "Tickwise";
  show("symbol", symbol ?? "Price");
  show("spot", spot);
  const held = status?.suspect ? ", next tick in doubt" : "";
  show("time", status?.time ? `${iso(status.time / 1e6).slice(0, 19)} UTC${held}` : "");

  const ready = status?.ready;
  const volatility = status?.arithmetic ? fixed(status.volatility, 2) : percent(status?.volatility);
  show("volatility", ready ? volatility : "–");
  show("learned", ready ? `a year, from ${count(status.steps)} returns` : "");

  const good = ready && fits(status);
  show("fit", !ready ? "–" : good ? "Good" : "Rejected", !ready ? "" : good ? "good" : "warn");
  show("fit-detail", ready ? `recent forecasts ${good ? "pass" : "fail"} the K-S test` : "");

  const pace = ticksPerSecond(view.revisions);
  const rejects = Object.values(status?.counts ?? {}).reduce((sum, each) => sum + each, 0);
  show("pace", status ? `${pace < 10 ? fixed(pace, 1) : count(pace)} ticks/s` : "–");
  show("rejects", !status ? "" : rejects ? `${count(rejects)} set aside or adjusted` : "none set aside");

  const fresh = age < STALE_SECONDS;
  show("age", age == null ? "–" : age < 2 ? "Current" : `${duration(Math.floor(age))} old`, age == null ? "" : fresh ? "good" : "warn");
  const rate = typeof chain?.rate === "number" ? percent(chain.rate) : "curve";
  const terms = chain && `${count(chain.estimates.length)} options, rate ${rate}, yield ${percent(chain.dividend_yield)}`;
  show("terms", terms ?? "");
}

function stateOf({ connection, status, chain }, age) {
  if (connection === "locked") return ["locked", "Locked"];
  if (connection === "connecting") return ["connecting", "Connecting"];
  if (connection === "lost") {
    return ["disconnected", "Disconnected", "The server does not answer, so these figures are old. Trying again."];
  }
  if (!status) return ["warming", "Warming up", "Waiting for ticks. A first start compiles for up to a minute."];
  if (!status.ready) {
    const progress = `${count(status.steps)} of the ${count(status.steps_needed)}`;
    return ["warming", "Warming up", `It has learned ${progress} returns that it needs to price.`];
  }
  if (!chain) {
    return ["warming", "Warming up", "Waiting for the first prices. If none come, check that a pricer runs and has a rate."];
  }
  if (age >= STALE_SECONDS) {
    const cause = status.revision > chain.revision ? "the pricer is behind" : "no ticks have been learned since";
    return ["stale", "Stale", `The estimates are ${duration(Math.floor(age))} old: ${cause}.`];
  }
  return ["live", "Live"];
}

function ticksPerSecond(revisions) {
  if (revisions.length < 2) return 0;
  const [[start, first], [, last]] = [revisions[0], revisions.at(-1)];
  const end = Math.max(revisions.at(-1)[0], performance.now() / 1000 - 1, start + 1);
  return Math.max(0, last - first) / (end - start);
}
