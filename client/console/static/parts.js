// The small pieces that the views share.

import { el, range } from "./dom.js";
import { icon } from "./icons.js";
import { day, duration, listed, sentence } from "./words.js";

/** A button that shows when its action is under way, and reports the action's failure. */
export function button(label, action, { kind = "", symbol, key = label, ...attributes } = {}) {
  const node = el(
    `button.button.${kind}`,
    { type: "button", "data-key": key, ...attributes },
    symbol && icon(symbol),
    label,
  );
  node.addEventListener("click", async () => {
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(sentence(error.message), error.kind === "pending" ? "warn" : "bad");
    }
    node.ariaBusy = null;
  });
  return node;
}

export function toast(text, tone = "good") {
  const node = notice(tone, text);
  const shelf = document.querySelector("dialog[open] .toasts") ?? document.getElementById("toasts");
  shelf.append(node);
  setTimeout(() => node.remove(), tone === "good" ? 4000 : 10000);
}

export const spinner = () => el("span.spinner", { "aria-hidden": "true" });

/** Tones: good, bad, warn, and wait. */
export const notice = (tone, ...content) =>
  el(
    `div.notice.${tone}`,
    { role: tone === "bad" && "alert" },
    tone === "wait" ? spinner() : icon(tone),
    el("div.grow", content),
  );

const HEADINGS = { refused: "Refused", unavailable: "Unavailable", pending: "Waiting" };

export const failed = (error) =>
  notice(
    error.kind === "pending" ? "warn" : "bad",
    HEADINGS[error.kind] && el("strong", `${HEADINGS[error.kind]}. `),
    sentence(error.message),
  );

export const notes = (report) => report?.notes.map((note) => el("p.faint", note));

export const empty = (symbol, title, ...content) => el("div.empty", icon(symbol), el("h3", title), el("p", content));

export const waiting = (text) => el("div.empty", spinner(), el("p", text));

/** What stands in for a list: undefined while it loads, null if it could not be had. */
export function lacking(list, problem, ifEmpty) {
  if (list === undefined) return waiting("Asking the cluster…");
  if (list === null) return empty("warn", "The cluster did not answer", sentence(problem));
  return list.length ? null : ifEmpty;
}

export const chip = (text, tone = "", symbol = null) => el(`span.chip.${tone}`, symbol && icon(symbol), text);

export const named = (name) => el("bdi.name", name);

export const heading = (title, text, ...tools) =>
  el("div.heading", el("div.grow", el("h1", title), el("p.faint", text)), el("div.row", tools));

export const panel = (title, ...content) => el("section.panel", title && el("h2", title), content);

export const field = (label, control, hint) =>
  el("label.field", el("span.label", label), control, hint && el("span.faint", hint));

export const group = (label, ...content) => el("fieldset.field", el("legend.label", label), content);

/** A radio button or checkbox that looks like a chip or, with `kind`, like something else. */
export const option = (type, name, value, checked, label = value, kind = "pill") =>
  el(`label.${kind}`, el("input", { type, name, value, checked, "data-key": `${name} ${value}` }), label);

export const pips = (tones, titles = []) =>
  el(
    "span.pips",
    { "aria-hidden": "true" },
    tones.slice(0, 32).map((tone, place) => el(`i.${tone}`, { title: titles[place] })),
  );

export const quorum = (have, need) => pips(range(need).map((place) => (place < have ? "good" : "none")));

export function policy(terms) {
  const { owners, allowed, approvers, approvals, delay, expires, require_face } = terms;
  return [
    chip([...new Set([...owners, ...allowed])].join(", "), "", "user"),
    approvals > 0 &&
      chip(
        approvers.length > 1 ? `${approvals} of ${listed(approvers)}` : `${approvers[0]} approves`,
        "warn",
        "approvals",
      ),
    delay > 0 && chip(`${duration(delay)} delay`, "warn", "clock"),
    require_face && chip("face check", "warn", "face"),
    expires && (expires * 1000 < Date.now() ? chip("expired", "bad") : chip(`until ${day(expires)}`)),
  ];
}

export const schemeChip = (terms) =>
  el(`span.chip.scheme.${terms.scheme.replace(/\W/g, "")}`, terms.scheme, terms.covered && " in photos");

/** A place to drop files, which is also a keyboard's way to the file picker. */
export function dropZone(label, take, { accept, multiple = false } = {}) {
  const input = el("input", { type: "file", accept, multiple });
  const zone = el("label.drop", input, icon("file"), el("span", label));
  const give = (files) => files.length && take(multiple ? [...files] : files[0]);
  input.addEventListener("change", () => {
    give(input.files);
    input.value = "";
  });
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", ({ dataTransfer }) => {
    zone.classList.remove("over");
    if (dataTransfer.items[0]?.webkitGetAsEntry()?.isDirectory)
      toast("That is a folder; pack it into one file first.", "bad");
    else if (!multiple && dataTransfer.files.length > 1) toast("Drop one file at a time.", "bad");
    else give(dataTransfer.files);
  });
  return zone;
}

/** Show a modal dialog, whose content `build(close)` makes. Resolves with what `close` was given. */
export function dialog(title, build) {
  return new Promise((resolve) => {
    let answer;
    const node = el("dialog", { "aria-label": title });
    const close = (value) => {
      answer = value;
      node.close();
    };
    node.addEventListener("close", () => {
      node.remove();
      resolve(answer);
    });
    node.append(el("div.stack", el("h2", title), build(close), el("div.toasts")));
    document.body.append(node);
    node.showModal();
  });
}

export const confirmed = (title, text, verb) =>
  dialog(title, (close) => [
    el("p", text),
    el(
      "div.row.end",
      button("Cancel", () => close(false)),
      button(verb, () => close(true), { kind: "danger" }),
    ),
  ]);
