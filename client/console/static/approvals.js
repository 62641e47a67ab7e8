// The Approvals view: the requests that wait for this user, the others that are open, and those that have closed.

import { el, redraw } from "./dom.js";
import { button, empty, failed, heading, lacking, panel, toast } from "./parts.js";
import { awaitsMe, isReady, requestCard, requestFacts } from "./request.js";
import { call, refresh, state } from "./store.js";

const CLOSED_SHOWN = 20;

export function approvalsView({ go }) {
  const lists = el("div.stack");

  /** The requester's way on. A replacement needs its secret again, and a reshare its options, so those resume where they began. */
  function next(request) {
    if (request.user !== state.user || !request.open) return null;
    if (request.operation === "recover")
      return button("Open", () => go("recover", request.name), { kind: "primary", key: `open ${request.id}` });
    const old = state.secrets?.find((secret) => secret.name === request.name);
    const repairs = request.operation === "reshare" && JSON.stringify(request.new_terms) === JSON.stringify(old?.terms);
    const operation = repairs ? "repair" : request.operation === "delete" && "delete";
    const finish = async () => {
      await call(operation, { name: request.name, request: request.id });
      toast(`${repairs ? "Repaired" : "Deleted"} ${request.name}.`);
      await refresh();
    };
    return (
      operation &&
      isReady(request) &&
      button(repairs ? "Repair now" : "Delete now", finish, { kind: repairs ? "primary" : "danger" })
    );
  }

  function build() {
    const none = empty(
      "approvals",
      "No requests",
      "When a secret's policy asks for approvals or a delay, each request to open or change it waits here.",
    );
    const lack = lacking(state.requests, state.problems.requests, none);
    const doubt = state.requests && state.problems.requests && failed({ message: state.problems.requests });
    if (lack) return [doubt, panel(null, lack)];
    const newest = state.requests.toReversed();
    const section = (title, requests) =>
      requests.length > 0 &&
      panel(
        title,
        requests.map((request) => requestCard(request, { next: next(request) })),
      );
    return [
      doubt,
      section("Waiting for you", newest.filter(awaitsMe)),
      section(
        "Open",
        newest.filter((request) => request.open && !awaitsMe(request)),
      ),
      section("Closed", newest.filter((request) => !request.open).slice(0, CLOSED_SHOWN)),
    ];
  }

  const update = () =>
    redraw(lists, [state.requests?.map(requestFacts) ?? String(state.requests), state.problems.requests], build);
  const top = heading(
    "Approvals",
    "An approval is signed, serves one request only, and is checked by every holder for itself.",
  );
  return { element: el("div.stack.narrow", top, lists), update };
}
