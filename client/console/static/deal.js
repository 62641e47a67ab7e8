// The Deal view: a secret and its terms go in, and each holder acknowledges its share.

import { el, put, redraw } from "./dom.js";
import { button, dropZone, failed, field, group, heading, named, notes, notice, option, panel } from "./parts.js";
import { createStage, pace, toneOf } from "./stage.js";
import { call, isUp, refresh, state } from "./store.js";
import { createTerms } from "./terms.js";
import { bytes, counted, listed, withoutAddress } from "./words.js";

export function dealView({ go }) {
  const unsaved = { autocomplete: "off", spellcheck: "false", autocapitalize: "off", autocorrect: "off" };
  const name = el("input", { name: "name", required: true, placeholder: "root-key", ...unsaved });
  const text = el("textarea.masked", { rows: 2, "aria-label": "Secret", placeholder: "Type or paste it", ...unsaved });
  const [source, taken, coverList, outcome] = [
    el("div.stack.close"),
    el("div"),
    el("div"),
    el("div.stack", { role: "status" }),
  ];
  const submit = el("button.button.primary.large", "Deal");
  const terms = createTerms();
  const stage = createStage();
  let [file, covers, run] = [null, [], null];

  const show = option("checkbox", "show", "", false, "Show", "check");
  show.addEventListener("change", ({ target }) => text.classList.toggle("masked", !target.checked));

  function choose(chosen) {
    file = chosen;
    if (file && !name.value) name.value = file.name.trim();
    const typed = () => [text, el("div.row", el("div.grow", dropZone("or drop a file of any size", choose)), show)];
    const dropped = () =>
      el(
        "div.chosen.row",
        el("span.grow", named(file.name), ` · ${bytes(file.size)}`),
        button("Remove", () => choose(null), { kind: "small" }),
      );
    put(source, file ? dropped() : typed());
    update();
  }

  function cover(chosen) {
    covers = chosen;
    const picked = () =>
      el(
        "div.chosen.row",
        el("span.grow", listed(covers.map((each) => each.name))),
        button("Remove", () => cover([]), { kind: "small" }),
      );
    put(
      coverList,
      covers.length
        ? picked()
        : dropZone("Optional: hide the shares in your photos", cover, { accept: "image/*", multiple: true }),
    );
  }

  const existing = () => state.secrets?.find((secret) => secret.name === name.value.trim().normalize());
  const replacing = () => Boolean(existing() && form.elements.replace?.checked);

  function update() {
    const old = existing();
    redraw(
      taken,
      old?.name ?? null, // The tick is consent to replace this secret, and no other.
      () =>
        old &&
        option(
          "checkbox",
          "replace",
          "",
          false,
          "This name is taken. Replace its secret, and keep its terms.",
          "check",
        ),
    );
    terms.update(replacing());
    const wanted = replacing() ? old.terms : terms.read();
    coverList.hidden = !state.schemes.find((each) => each.name === wanted.scheme)?.carriers.includes("photo");
    const { holders, threshold } = run?.terms ?? wanted;
    const card = (holder) => {
      const verdict = run?.verdicts.find((each) => each.source === holder);
      if (verdict)
        return {
          name: holder,
          tone: toneOf(verdict),
          status: verdict.status === "good" ? "stored" : verdict.status,
          lines: [verdict.status === "good" ? `share ${verdict.share} is on disk` : withoutAddress(verdict.detail)],
        };
      if (run?.busy) return { name: holder, tone: "flow", lines: ["waiting for its receipt"] };
      return isUp(holder)
        ? { name: holder, tone: "idle", lines: [run ? "nothing acknowledged" : "ready"] }
        : { name: holder, tone: "absent", status: "down", lines: ["a deal needs every holder"] };
    };
    const dealer = {
      name: "dealer",
      symbol: "deal",
      tone: run?.tone ?? "idle",
      status: run?.status,
      lines: [`${counted(holders.length, "share")}, threshold ${threshold}`],
    };
    stage.show({ above: [dealer], holders: holders.map(card) });
  }

  async function deal(request) {
    if (run?.busy) return;
    if (!file && !text.value) return put(outcome, notice("bad", "Type a secret, or drop a file."));
    const [secret, replace, wanted] = [name.value.trim(), replacing(), terms.read()];
    if (existing() && !replace)
      return put(outcome, notice("bad", "That name is taken. Choose another, or tick the box to replace its secret."));
    run = { busy: true, tone: "flow", status: "dealing", verdicts: [], terms: replace ? existing().terms : wanted };
    const bar = el("progress", { "aria-label": "Sent to the dealer" });
    const progress = ({ loaded, total }) => Object.assign(bar, { max: total, value: loaded });
    submit.ariaBusy = "true";
    put(outcome, notice("wait", "Dealing…", file && bar));
    update();
    const fields = { name: secret, replace, request, ...(replace ? {} : wanted) };
    const answer = await call("deal", fields, {
      attached: coverList.hidden ? [] : covers,
      stream: file ?? text.value,
      progress,
    }).catch((error) => error);
    await pace(answer.report?.verdicts ?? [], (verdicts) => {
      run.verdicts = verdicts;
      update();
    });
    submit.ariaBusy = null;
    if (answer instanceof Error) {
      const pending = answer.kind === "pending";
      Object.assign(run, { busy: false, tone: pending ? "warn" : "bad", status: pending ? "waiting" : "failed" });
      put(outcome, failed(answer), pending && button("Continue", () => deal(answer.request), { kind: "primary" }));
    } else {
      Object.assign(run, { busy: false, tone: "good", status: "dealt" });
      [name.value, text.value] = ["", ""];
      choose(null);
      const { report: facts, terms: dealt } = answer;
      const words = [
        el("strong", "Dealt ", named(facts.name)),
        `, version ${facts.version}. Any ${dealt.threshold} of ${listed(dealt.holders)} can recover it; fewer learn nothing of it.`,
      ];
      put(
        outcome,
        notice("good", words),
        notes(answer.report),
        el(
          "div.row",
          button("Recover it", () => go("recover", facts.name), { symbol: "recover" }),
        ),
      );
    }
    update();
    refresh();
  }

  const form = el(
    "form.panel.stack",
    { autocomplete: "off" },
    field("Name", name),
    taken,
    group("Secret", source),
    terms.element,
    coverList,
    submit,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    deal();
  });
  form.addEventListener("input", () => {
    if (!run?.busy) {
      run = null;
      put(outcome);
    }
    update();
  });
  choose(null);
  cover([]);
  const top = heading(
    "Deal",
    "The dealer splits a secret and keeps nothing. It is acknowledged once every holder has its share on disk.",
  );
  return {
    element: el(
      "div.stack",
      top,
      el("div.split.wide", form, el("div.stack.sticky", panel(null, stage.element), outcome)),
    ),
    update,
  };
}
