// What the page knows of the cluster, asked for again every few seconds while it is in view.

import { post } from "./api.js";

const POLL = 2000;
const SLOW = 3500;
const CHECK_AGAIN = 60_000;
const CHECK_UNASKED = 16 << 20;
const PAGE = 50;

export const state = { user: null, limit: PAGE, problems: {}, notes: [] };
/** By secret: the holders' last check of their shares. */
export const health = new Map();

const listeners = [];
export const listen = (listener) => listeners.push(listener);
export function update(changes = {}) {
  Object.assign(state, changes);
  for (const listener of listeners) listener();
}

/** A call as the current user, unless `fields.as` names another. */
export const call = (path, fields, options) => post(path, { as: state.user, ...fields }, options);

let era = 0;
let asked = 0;
let answered = 0;
let waiting = 0;

/** Start afresh as a user; null for the console's own. */
export async function signIn(as) {
  const { user, admin, users, schemes, demo } = await post("session", { as });
  era += 1;
  health.clear();
  const unknown = { nodes: undefined, secrets: undefined, requests: undefined, problems: {}, notes: [] };
  Object.assign(state, { user, admin, users, schemes, demo, limit: PAGE, era, ...unknown });
}

export async function refresh() {
  const [turn, began] = [++asked, era];
  const slow = setTimeout(() => turn > answered && update({ slow: true }), SLOW);
  let changes;
  waiting += 1;
  try {
    const { report, ...overview } = await call("overview", { limit: state.limit });
    changes = { ...overview, notes: report.notes, heard: performance.now(), trouble: null };
  } catch (error) {
    changes = { trouble: error };
  }
  waiting -= 1;
  clearTimeout(slow);
  if (began !== era || turn < answered) return;
  answered = turn;
  update({ ...changes, slow: false });
}

export function showMore() {
  state.limit += PAGE;
  return refresh();
}

export function poll() {
  const tick = () => document.hidden || waiting || refresh();
  setInterval(tick, POLL);
  document.addEventListener("visibilitychange", tick);
}

export const isUp = (name) =>
  !state.demo?.upset[name] && (state.nodes?.find((node) => node.name === name)?.up ?? false);

export async function verify(name) {
  const began = era;
  const up = state.nodes?.filter((node) => node.up).map((node) => node.name) ?? [];
  const found = (await call("verify", { name })).health;
  if (began === era) health.set(name, { ...found, up, at: performance.now() });
  update();
  return found;
}

/** Each holder as "good", "bad", "absent" or "unchecked", and how many more shares may be lost. */
export function standing({ name, version, terms }) {
  const checked = health.get(name)?.version === version ? health.get(name) : null;
  const of = (holder) => {
    if (checked && Object.hasOwn(checked.damaged, holder)) return "bad";
    if (!isUp(holder)) return "absent";
    return checked?.good.includes(holder) ? "good" : "unchecked";
  };
  const holders = terms.holders.map(of);
  return {
    holders,
    margin: holders.filter((each) => each === "good" || each === "unchecked").length - terms.threshold,
  };
}

let checking = false;

/** Have the holders check their shares, one secret at a time. That reads every byte, so large ones wait to be asked. */
export async function verifyDue() {
  if (checking) return;
  checking = true;
  for (const { name, version, size, terms } of state.secrets ?? []) {
    const last = health.get(name);
    const news = last?.version !== version || terms.holders.some((holder) => isUp(holder) && !last.up.includes(holder));
    const due = news || (size != null && performance.now() - last.at > CHECK_AGAIN);
    // A check that fails leaves the shares shown as unchecked, and the next poll tries again.
    if (due && (size ?? 0) <= CHECK_UNASKED) await verify(name).catch(() => {});
  }
  checking = false;
}

/** Demo mode: stop, hang, start or corrupt a node. */
export async function upset(node, action, name) {
  const { demo } = await call("demo/node", { node, action, name });
  health.delete(name);
  update({ demo });
  refresh();
}
