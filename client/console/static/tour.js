// Demo mode's guided tour. Its buttons make the same calls as the views' own.

import { el, put, range } from "./dom.js";
import { button, pips } from "./parts.js";
import { state, upset } from "./store.js";

const faces = () => (state.secrets?.some((secret) => secret.name === "pin") ? "pin" : "vault");

async function breakTwo() {
  await upset("p1", "stop");
  await upset("p4", "corrupt", faces());
}

const STEPS = [
  {
    view: "cluster",
    title: "Seven processes",
    text: "A dealer, five participants and a combiner are running on this machine, talking mutual TLS. No participant holds a whole secret.",
  },
  {
    view: "deal",
    title: "Deal a secret",
    text: "Give it a name, type something, and press Deal. Each holder signs a receipt once its share is on disk.",
  },
  {
    view: "cluster",
    title: "Break things",
    text: "Three shares of five are enough, so two may be lost. Stop one holder, corrupt another, and watch the margins fall.",
    action: ["Stop p1, corrupt p4", breakTwo],
  },
  {
    view: "recover",
    secret: faces,
    title: "Recover it anyway",
    text: "Press Recover. The combiner names the missing and the damaged share, and goes on with the rest. Then reveal the secret.",
  },
  {
    view: "recover",
    secret: () => "payroll",
    title: "Ask for approval",
    text: "Even its owner needs bob, carol and a delay to open this one. Request it, then approve as each of them, here or by switching user.",
  },
  {
    view: "audit",
    title: "Read the logs",
    text: "Each holder logged all of that before it acted. A dealer or combiner cannot leave anything out.",
    action: ["Start p1 again", () => upset("p1", "start")],
  },
  {
    view: "playground",
    title: "Try to fool it",
    text: "Split with any scheme, then drop, swap, add noise to or forge a share. Reset puts the cluster back as it was.",
  },
];

export function createTour(element, { go }) {
  function show(place, move = true) {
    const step = STEPS[place];
    sessionStorage.setItem("toured", "yes");
    if (!step) {
      put(element);
      return document.getElementById("main").focus();
    }
    if (move) go(step.view, step.secret?.(), { focus: false });
    const last = place === STEPS.length - 1;
    put(
      element,
      el(
        "aside.tour",
        { "aria-label": "Guided tour" },
        el(
          "div.stack.close",
          el("span.label", `Tour, ${place + 1} of ${STEPS.length}`),
          pips(range(STEPS.length).map((at) => (at <= place ? "flow" : "none"))),
        ),
        el("p.grow", { role: "status" }, el("strong", `${step.title}. `), step.text),
        step.action && button(...step.action),
        place > 0 && button("Back", () => show(place - 1)),
        button(last ? "Finish" : "Next", () => show(place + 1), { kind: "primary", key: "next" }),
        !last && button("", () => show(-1), { kind: "quiet", symbol: "bad", "aria-label": "End the tour" }),
      ),
    );
  }

  if (!sessionStorage.getItem("toured")) show(0, false);
  return { start: () => show(0) };
}
