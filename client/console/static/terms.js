// The part of the Deal form that sets scheme, holders, threshold and policy.

import { el, put, redraw } from "./dom.js";
import { field, group, option } from "./parts.js";
import { state } from "./store.js";
import { SCHEMES } from "./words.js";

export const schemeOptions = (name) =>
  el(
    "div.tiles",
    state.schemes.map((scheme, place) =>
      option(
        "radio",
        name,
        scheme.name,
        !place,
        [el("strong", scheme.name), el("span.faint", SCHEMES[scheme.name])],
        "tile",
      ),
    ),
  );

export function createTerms() {
  const [holders, owners, allow, approvers] = Array.from({ length: 4 }, () => el("div.row.close"));
  const threshold = el("input", { type: "range", min: 2, "aria-label": "Threshold" });
  const reading = el("output");
  const approvals = el("input", { type: "number", min: 0, placeholder: "all" });
  const [delay, expires] = ["none, or 1h", "never, or 30d"].map((placeholder) => el("input", { placeholder }));
  const rules = el(
    "details",
    el("summary", "Policy: who may recover it, and after what"),
    el(
      "div.stack",
      el("div.columns", group("Other owners", owners), group("May recover", allow), group("Approvers", approvers)),
      el("div.columns", field("Approvals needed", approvals), field("Delay", delay), field("Expires in", expires)),
      option("checkbox", "face", "on", false, "Recovery needs the user's face as well", "check"),
    ),
  );
  const counts = el("div.columns.two", group("Holders", holders), group(["Threshold ", reading], threshold));
  const element = el("fieldset.stack", group("Scheme", schemeOptions("scheme")), counts, rules);
  const ticked = (name) => [...element.querySelectorAll(`[name=${name}]:checked`)].map((input) => input.value);
  const scheme = () => state.schemes.find((each) => each.name === ticked("scheme")[0]);
  let moved = false;
  threshold.addEventListener("input", () => (moved = true));

  const participants = () => (state.nodes ?? []).filter((node) => node.role === "participant").map((node) => node.name);

  function update(kept) {
    element.disabled = kept;
    const [info, nodes] = [scheme(), participants()];
    const usual = info.default_shares ?? info.max_shares;
    if (nodes.length)
      redraw(holders, [nodes, usual], () =>
        nodes.map((node, place) => option("checkbox", "holder", node, place < usual)),
      );
    for (const [box, name] of [
      [owners, "owner"],
      [allow, "allow"],
      [approvers, "approver"],
    ]) {
      const [users, before] = [state.users.filter((user) => name === "approver" || user !== state.user), ticked(name)];
      redraw(box, users, () => users.map((user) => option("checkbox", name, user, before.includes(user))));
    }
    const count = ticked("holder").length;
    threshold.max = Math.max(2, count);
    threshold.disabled = info.all_needed;
    if (info.all_needed) [threshold.value, moved] = [count, false];
    else if (!moved) threshold.value = Math.floor(count / 2) + 1;
    put(reading, `${threshold.value} of ${count}`);
  }

  const read = () => ({
    scheme: scheme().name,
    holders: ticked("holder"),
    threshold: Number(threshold.value),
    owners: ticked("owner"),
    allow: ticked("allow"),
    approvers: ticked("approver"),
    approvals: approvals.value ? Number(approvals.value) : null,
    delay: delay.value.trim() || null,
    expires: expires.value.trim() || null,
    require_face: ticked("face").length > 0,
  });

  return { element, update, read };
}
