// The Cluster view: the nodes as a live picture, and the secrets with their margins.

import { el, redraw } from "./dom.js";
import { enrol } from "./face.js";
import {
  button,
  chip,
  confirmed,
  dialog,
  empty,
  failed,
  heading,
  lacking,
  named,
  panel,
  pips,
  policy,
  schemeChip,
  toast,
} from "./parts.js";
import { createStage } from "./stage.js";
import { call, health, isUp, refresh, showMore, standing, state, upset, verify, verifyDue } from "./store.js";
import { bytes, counted, day, listed, withoutAddress } from "./words.js";

const SYMBOLS = { dealer: "deal", combiner: "recover", participant: "holder" };
const SOON = 30 * 86400;

export function clusterView({ go }) {
  const stage = createStage();
  const [top, picture, secrets] = [el("div"), el("div"), el("div")];

  function update() {
    const nodes = state.nodes ?? [];
    const up = nodes.filter((node) => isUp(node.name)).length;
    redraw(top, [up, nodes.length], () =>
      heading(
        "Cluster",
        "The dealer makes shares, the participants hold them, and the combiner puts k of them back together.",
        nodes.length > 0 && chip(`${up} of ${nodes.length} nodes up`, up === nodes.length ? "good" : "warn"),
        state.admin && button("Enrol a face", () => enrol(), { symbol: "face" }),
      ),
    );
    redraw(
      picture,
      [state.nodes ? "known" : state.nodes === null, state.problems.nodes],
      () => lacking(state.nodes, state.problems.nodes) ?? stage.element,
    );
    const cards = (role) => nodes.filter((node) => node.role === role).map(nodeCard);
    stage.show({ above: cards("dealer"), holders: cards("participant"), below: cards("combiner") });
    const standings = state.secrets?.map(standing);
    const facts = [state.secrets ?? String(state.secrets), standings, state.problems.secrets, state.demo?.dealing];
    redraw(secrets, facts, () => secretsTable(standings, go));
    verifyDue();
  }

  return { element: el("div.stack", top, panel(null, picture), panel("Secrets", secrets)), update };
}

function nodeCard(node) {
  const { name, role, certificate_expires: expires } = node;
  const fault = state.demo?.upset[name];
  const up = isUp(name);
  const damaged = (state.secrets ?? []).filter(
    (secret) => standing(secret).holders[secret.terms.holders.indexOf(name)] === "bad",
  );
  const expiring = up && expires - state.time < SOON;
  const work = node.device ?? counted(node.secrets ?? 0, "share");
  const lines = up
    ? [
        damaged.length ? `damaged: ${damaged.map((secret) => secret.name).join(", ")}` : `${work} · ${node.address}`,
        `certificate until ${day(expires)}`,
      ]
    : [node.address, withoutAddress(node.problem) || `it has just been ${fault}`];
  const [tone, status] = !up
    ? ["absent", fault ?? "down"]
    : damaged.length
      ? ["bad", "damaged"]
      : expiring
        ? ["warn", "renew"]
        : ["good", "up"];
  return {
    name,
    symbol: SYMBOLS[role],
    tone,
    status,
    lines,
    facts: fault,
    body: () => state.demo && controls(node, fault),
  };
}

function controls({ name, role }, fault) {
  const act = (label, action, key) => button(label, action, { kind: "small", key, "aria-label": `${label} ${name}` });
  return el(
    "div.row.controls",
    fault === "stopped"
      ? act("Start", () => upset(name, "start"), "power")
      : act("Stop", () => upset(name, "stop"), "power"),
    fault === "hung" && act("Resume", () => upset(name, "start"), "hang"),
    !fault && act("Hang", () => upset(name, "hang"), "hang"),
    role === "participant" && act("Corrupt", () => corrupt(name), "corrupt"),
  );
}

async function corrupt(node) {
  const held = (state.secrets ?? []).filter((secret) => secret.terms.holders.includes(node));
  const name = await dialog(`Corrupt a share on ${node}`, (close) => [
    el(
      "p.faint",
      held.length
        ? "One byte of it changes, as on a failing disk. Of which secret?"
        : `${node} holds no secret of ${state.user}'s.`,
    ),
    el(
      "div.row",
      held.map((secret) => button(secret.name, () => close(secret.name))),
    ),
    el(
      "div.row.end",
      button("Cancel", () => close()),
    ),
  ]);
  if (name) await upset(node, "corrupt", name);
}

function secretsTable(standings, go) {
  const dealing = state.demo?.dealing ?? [];
  const none = empty(
    "lock",
    "No secrets yet",
    `Those that ${state.user} has a part in appear here. `,
    el("a", { href: "#deal" }, "Deal one."),
  );
  const heads = ["Name", "Scheme", "Threshold", "Shares", "Margin", "Policy", ""];
  const table = () =>
    el(
      "div.scroll",
      el(
        "table",
        el(
          "thead",
          el(
            "tr",
            heads.map((head) => el("th", { scope: "col" }, head)),
          ),
        ),
        el(
          "tbody",
          state.secrets.map((secret, place) => secretRow(secret, standings[place], go)),
        ),
      ),
    );
  return [
    lacking(state.secrets, state.problems.secrets, none) ?? table(),
    state.secrets && state.problems.secrets && failed({ message: state.problems.secrets }),
    dealing.length > 0 && el("p.faint.row", el("span.spinner"), `Still dealing ${listed(dealing)}.`),
    state.secrets?.length >= state.limit && button("Show more", showMore),
  ];
}

function secretRow({ name, size, terms }, { holders, margin }, go) {
  const unchecked = holders.includes("unchecked");
  const words = margin < 0 ? `${-margin} short` : margin ? `${margin} to spare` : "none to spare";
  const owner = terms.owners.includes(state.user);
  const act = (label, action, kind = "small") =>
    button(label, action, { kind, key: `${label} ${name}`, "aria-label": `${label} ${name}` });
  return el(
    "tr",
    el("th", { scope: "row" }, named(name), size != null && el("span.faint", ` ${bytes(size)}`)),
    el("td", schemeChip(terms)),
    el("td.tight", `${terms.threshold} of ${holders.length}`),
    el(
      "td",
      pips(
        holders,
        terms.holders.map((holder, place) => `${holder}: ${holders[place]}`),
      ),
    ),
    el(
      "td.tight",
      chip(
        unchecked && margin >= 0 ? `${words}, unchecked` : words,
        margin < 0 ? "bad" : unchecked ? "" : margin ? "good" : "warn",
      ),
    ),
    el("td", el("div.row.close", policy(terms))),
    el(
      "td",
      el(
        "div.row.end.close.tight",
        owner &&
          holders.includes("bad") &&
          act("Repair", () => change("repair", name, `Every holder has a fresh share of ${name}.`), "small.primary"),
        act("Recover", () => go("recover", name)),
        act("Verify", () => tellHealth(name)),
        owner && act("Delete", () => remove(name)),
      ),
    ),
  );
}

async function tellHealth(name) {
  const { good, damaged, absent, margin } = await verify(name);
  const faults = Object.entries({ ...damaged, ...absent }).map(([holder, why]) => ` ${holder}: ${why}.`);
  toast(
    `${name} has ${counted(good.length, "good share")}.${faults.join("")}`,
    margin < 0 ? "bad" : faults.length ? "warn" : "good",
  );
}

async function remove(name) {
  if (
    await confirmed(
      "Delete this secret?",
      ["Every holder erases its share of ", named(name), ". This cannot be undone."],
      "Delete",
    )
  ) {
    await change("delete", name, `Deleted ${name}.`);
  }
}

/** Where the policy makes it wait, this files a request; asked again, it takes that request up. */
async function change(operation, name, done) {
  try {
    await call(operation, { name });
    health.delete(name);
    toast(done);
  } catch (error) {
    if (error.kind === "pending") error.message += "; follow it under Approvals";
    throw error;
  } finally {
    await refresh();
  }
}
