// The Recover view: the policy's gates, each holder's share being judged, and then the secret.

import { el, put, redraw } from "./dom.js";
import { askForFace, enrol } from "./face.js";
import {
  button,
  chip,
  empty,
  failed,
  heading,
  lacking,
  named,
  notes,
  option,
  panel,
  pips,
  policy,
  schemeChip,
} from "./parts.js";
import { isReady, requestCard, requestFacts } from "./request.js";
import { combinerCard, createStage, faceAndCode, matchLine, pace, toneOf } from "./stage.js";
import { call, isUp, refresh, showMore, standing, state, verifyDue } from "./store.js";
import { createVault } from "./vault.js";
import { withoutAddress } from "./words.js";

let chosen = null; // Kept when the user is switched, to show what the same secret does for somebody else.

export function recoverView() {
  const [list, title, gate, outcome] = [
    el("div.menu"),
    el("div.grow.stack.close"),
    el("div"),
    el("div.stack.close", { role: "status" }),
  ];
  const [actions, picture] = [el("div.row"), el("div")];
  const reason = el("input", { placeholder: "Reason, for the approvers", "aria-label": "Reason", autocomplete: "off" });
  const payload = option("checkbox", "payload", "", false, "As text, not a picture", "check");
  const stage = createStage();
  let [run, vault, awaited] = [null, null, null];

  const secret = () => state.secrets?.find((each) => each.name === chosen);
  const ownRequest = () =>
    state.requests?.findLast(
      (each) => each.open && each.user === state.user && each.operation === "recover" && each.name === chosen,
    );
  const gated = (terms) => terms?.approvals > 0 || terms?.delay > 0;

  function clear() {
    vault?.close();
    run = vault = awaited = null;
    put(outcome);
  }

  function choose(name) {
    if (name !== chosen) clear();
    chosen = name;
    update();
  }

  async function recover() {
    if (run?.busy) return;
    const [name, terms, request] = [chosen, secret()?.terms, ownRequest()];
    const opens = request ? isReady(request) : !gated(terms);
    if (request && !opens) return;
    const attached = opens && terms?.require_face ? [await askForFace()] : [];
    if (attached.includes(undefined)) return;
    clear();
    const mine = (run = { busy: true, verdicts: [], asking: !opens });
    update();
    const fields = {
      name,
      request: request?.id,
      reason: opens ? "" : reason.value,
      payload: terms?.scheme === "nmf" && payload.control.checked,
    };
    const answer = await call("recover", fields, { attached }).catch((error) => error);
    // A request that looked ready and is not would be tried again at once, for ever: show that as a failure.
    if (answer.kind === "pending" && !request) {
      await refresh();
      if (run === mine) [run, awaited, reason.value] = [null, answer.request, ""];
      return update();
    }
    refresh();
    if (!answer.long) await judge(mine, answer);
    if (run !== mine) return answer.ticket && call("forget", { ticket: answer.ticket });
    if (answer instanceof Error) return put(outcome, failed(answer), notes(answer.report));
    const revealed = (shown) => {
      mine.revealed = shown;
      update();
    };
    // The faces are shares, so they go with the secret.
    const closed = () => mine.report?.check && (mine.report.check = null);
    vault = createVault(answer, { revealed, closed, ended: (end) => judge(mine, end) });
    put(outcome, vault.element, notes(answer.report));
    vault.element.querySelector("button").focus();
  }

  async function judge(mine, answer) {
    mine.report = answer.report;
    await pace(answer.report?.verdicts ?? [], (verdicts) => {
      mine.verdicts = verdicts;
      update();
    });
    Object.assign(mine, { busy: false, error: answer instanceof Error && answer });
    update();
  }

  function holderCard(name, terms) {
    const verdict = run?.verdicts.find((each) => each.source === name);
    const withFace = Boolean(state.demo || run?.revealed);
    const body = () => terms?.scheme === "stego" && faceAndCode(verdict && run.report.check, name, withFace);
    const card = { name, body, facts: [terms?.scheme, withFace] };
    if (verdict) {
      const words = verdict.status === "good" ? `share ${verdict.share}, verified` : withoutAddress(verdict.detail);
      return { ...card, tone: toneOf(verdict), status: verdict.status, lines: [words, matchLine(verdict)] };
    }
    if (run?.busy) return { ...card, tone: "flow", lines: [run.asking ? "filing the request" : "asked for its share"] };
    if (run?.error && isUp(name))
      return {
        ...card,
        tone: "idle",
        lines: [run.error.kind === "refused" ? "released nothing" : "no fault was found with it"],
      };
    if (!isUp(name)) return { ...card, tone: "absent", status: "down", lines: ["does not answer"] };
    return { ...card, tone: "idle", lines: [ownRequest() ? "holding its share back" : "holds one share"] };
  }

  function drawStage(terms) {
    const holders = terms?.holders ?? run?.verdicts.map((verdict) => verdict.source) ?? [];
    const { device, face } = run?.report ?? {};
    const [tone, status] = !run
      ? ["idle"]
      : run.busy
        ? ["flow", "gathering"]
        : run.error
          ? ["bad", run.error.kind === "refused" ? "refused" : "no secret"]
          : ["good", "recovered"];
    const line = [face && "face matched", device && `U-Net on ${device}`].filter(Boolean).join(" · ");
    const combiner = combinerCard("combiner", tone, status, run?.verdicts ?? [], !run?.error && terms?.threshold, line);
    stage.show({ holders: holders.map((name) => holderCard(name, terms)), below: [combiner] });
  }

  function update() {
    chosen ??= state.secrets?.[0]?.name ?? null;
    const [terms, request] = [secret()?.terms, ownRequest()];
    const standings = state.secrets?.map((each) => standing(each).holders);
    const none = empty("lock", "No secrets", `${state.user} has a part in none yet.`);
    const item = (each, place) =>
      el(
        "button",
        {
          type: "button",
          "aria-pressed": String(each.name === chosen),
          "data-key": each.name,
          onclick: () => choose(each.name),
        },
        named(each.name),
        el("span.row", schemeChip(each.terms), pips(standings[place])),
      );
    redraw(
      list,
      [state.secrets ?? String(state.secrets), standings, chosen],
      () =>
        lacking(state.secrets, state.problems.secrets, none) ?? [
          state.secrets.map(item),
          state.secrets.length >= state.limit && el("button", { type: "button", onclick: showMore }, "Show more"),
        ],
    );
    redraw(
      title,
      [chosen, terms],
      () =>
        chosen && [
          el("h2.subject", named(chosen)),
          el(
            "div.row.close",
            terms
              ? [schemeChip(terms), chip(`${terms.threshold} of ${terms.holders.length}`), policy(terms)]
              : chip(`not among ${state.user}'s secrets`),
          ),
        ],
    );
    redraw(picture, Boolean(chosen), () =>
      chosen
        ? stage.element
        : empty(
            "recover",
            "Nothing to recover",
            el("a", { href: "#deal" }, "Deal a secret"),
            " first, or ask for one by its name.",
          ),
    );
    redraw(gate, request ? requestFacts(request) : null, () => request && requestCard(request, { anyone: true }));
    const held = Boolean(request && !isReady(request));
    const asks = gated(terms) && !request;
    redraw(
      actions,
      [chosen, terms, held, asks],
      () =>
        chosen && [
          terms?.scheme === "nmf" && payload,
          asks && reason,
          terms?.require_face &&
            (state.demo || state.admin) &&
            button("Enrol a face", () => enrol(), { symbol: "face" }),
          button(asks ? "Request" : held ? "Waiting…" : "Recover", recover, {
            kind: "primary.large",
            symbol: held ? "clock" : "recover",
            key: "recover",
            "aria-disabled": held && "true",
          }),
        ],
    );
    drawStage(terms);
    follow();
    verifyDue();
  }

  /** Go on by itself with a request made here, once it is ready; or say why it never will be. */
  function follow() {
    const request = state.requests?.find((each) => each.id === awaited);
    if (!request || (request.open && !isReady(request))) return;
    awaited = null;
    if (!request.open) put(outcome, failed({ kind: "refused", message: `the request ${request.state}` }));
    else if (!secret()?.terms.require_face) recover();
  }

  const other = el("input", {
    placeholder: "Or ask for a name",
    "aria-label": "Another secret's name",
    autocomplete: "off",
    spellcheck: "false",
  });
  const ask = (event) => {
    event.preventDefault();
    if (other.value.trim()) choose(other.value.trim().normalize());
    other.value = "";
  };
  reason.addEventListener("keydown", (event) => event.key === "Enter" && recover());
  const top = heading(
    "Recover",
    "Each holder checks the policy for itself. The combiner verifies every share, and skips the bad ones.",
  );
  const work = panel(null, el("div.stack.recovery", el("div.row", title, actions), gate, picture, outcome));
  return {
    element: el("div.stack", top, el("div.split", panel(null, list, el("form", { onsubmit: ask }, other)), work)),
    update,
    enter: (name) => name && choose(name),
    leave: () => vault?.hide(),
    close: clear,
  };
}
