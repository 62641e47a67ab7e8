// One request that waits for approvals or a delay, as the Recover and Approvals views show it.

import { el, svg } from "./dom.js";
import { icon } from "./icons.js";
import { button, chip, named, policy, schemeChip, toast } from "./parts.js";
import { call, refresh, state } from "./store.js";
import { clock, day, duration, listed } from "./words.js";

const termsOf = (request) => state.secrets?.find((secret) => secret.name === request.name)?.terms;

export const isReady = (request) =>
  request.open && request.approved_by.length >= request.approvals && request.wait <= 0;

export const awaitsMe = (request) =>
  request.open &&
  request.user !== state.user &&
  request.approvers.includes(state.user) &&
  !request.approved_by.includes(state.user) &&
  request.approved_by.length < request.approvals;

/** What a card depends on. The countdown runs by itself. */
export const requestFacts = (request) => [
  request.id,
  request.approved_by,
  request.open || request.state,
  request.wait > 0,
  termsOf(request),
];

async function decide(request, approve, as = state.user) {
  const { report } = await call("decide", { request: request.id, approve, as });
  for (const note of report.notes) toast(note, "warn");
  await refresh();
}

/** With `anyone`, demo mode offers each approver's button, so that one person can play them all. */
export function requestCard(request, { anyone = false, next = null } = {}) {
  const { id, user, approvers, approvals, approved_by: approved, open } = request;
  const mine = user === state.user;
  const seat = (name) => {
    const given = approved.includes(name);
    const offer =
      open &&
      !given &&
      anyone &&
      state.demo &&
      button(`Approve as ${name}`, () => decide(request, true, name), { kind: "small" });
    return el(
      `li.seat.${given ? "good" : ""}`,
      icon(given ? "good" : "user"),
      el("strong", name),
      offer || el("span.faint", given ? "approved" : "has not approved"),
    );
  };
  const mayDeny = open && (mine || approvers.includes(state.user) || termsOf(request)?.owners.includes(state.user));
  const status = !open
    ? chip(request.state, request.state.includes("denied") ? "bad" : "")
    : isReady(request)
      ? chip("ready", "good", "good")
      : chip("waiting", "warn", "clock");
  const terms = request.new_terms;
  return el(
    "article.request",
    el(
      "div.stack.close.grow",
      el("div.row", el("h3", `${user} asks to ${request.operation} `, named(request.name)), status),
      request.reason && el("p.reason", el("bdi", request.reason)),
      terms &&
        el(
          "div.row.close",
          el("span.faint", "New terms:"),
          schemeChip(terms),
          chip(`${terms.threshold} of ${listed(terms.holders)}`),
          chip(`owned by ${listed(terms.owners) || "nobody"}`),
          policy(terms),
        ),
      approvals > 0 &&
        open &&
        el(
          "ul.row.seats",
          el("li.tally", `${approved.length} of ${approvals}`),
          approvers.filter((name) => name !== user).map(seat),
        ),
      el("p.faint", `${day(request.created)}, ${clock(request.created)} · `, el("code", id)),
    ),
    open && (request.wait > 0 || termsOf(request)?.delay > 0) && countdown(request),
    el(
      "div.stack.close",
      awaitsMe(request) &&
        button("Approve", () => decide(request, true), { kind: "primary", symbol: "good", key: `approve ${id}` }),
      next,
      mayDeny && button(mine ? "Withdraw" : "Deny", () => decide(request, false), { symbol: "bad", key: `deny ${id}` }),
    ),
  );
}

function countdown(request) {
  const ring = (name) => svg("circle", { class: name, cx: 20, cy: 20, r: 17.5, pathLength: 1 });
  const [arc, text] = [ring("arc"), el("strong")];
  const node = el(
    "div.countdown",
    { role: "timer", "aria-label": "Delay" },
    svg("svg", { viewBox: "0 0 40 40" }, ring("track"), arc),
    text,
  );
  const whole = termsOf(request)?.delay || request.wait;
  const tick = () => {
    const { wait } = state.requests?.find((each) => each.id === request.id) ?? request;
    const left = Math.max(0, wait - (performance.now() - state.heard) / 1000);
    text.textContent = duration(left);
    node.classList.toggle("over", !left);
    arc.style.strokeDasharray = `${left ? left / whole : 1} 1`;
  };
  const timer = setInterval(() => (node.isConnected ? tick() : clearInterval(timer)), 200);
  tick();
  return node;
}
