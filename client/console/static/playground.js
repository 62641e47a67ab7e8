// The Playground view: split with any scheme, spoil the shares, and see what the combiner makes of them.

import { decoded, post } from "./api.js";
import { el, put, range } from "./dom.js";
import {
  button,
  dropZone,
  empty,
  failed,
  field,
  group,
  heading,
  named,
  notes,
  option,
  panel,
  waiting,
} from "./parts.js";
import { picture, pictureKind, preview } from "./preview.js";
import { code, combinerCard, createStage, goodShares, matchLine, toneOf } from "./stage.js";
import { state } from "./store.js";
import { schemeOptions } from "./terms.js";
import { bytes } from "./words.js";

const SAMPLES = {
  shamir: "The vault's combination is 31-41-59.",
  stego: "482913",
  nmf: "WIFI:T:WPA;S:lab;P:correct horse;;",
  visual: "",
};
const EXTENSIONS = { png: "png", jpeg: "jpg" };
const MAX_SHARES = 8;

export function playgroundView() {
  const text = el("textarea", { rows: 2, "aria-label": "Secret", autocomplete: "off", spellcheck: "false" });
  const [threshold, count] = [3, 5].map((value) =>
    el("input", { type: "number", min: 2, max: MAX_SHARES, value, required: true }),
  );
  const photos = option("checkbox", "photos", "", false, "Hide the shares in photos", "check");
  const [level, reading] = [
    el("input", { type: "range", min: 1, max: 60, value: 6, "aria-label": "Noise" }),
    el("output"),
  ];
  const [source, board, outcome] = [el("div.stack.close"), el("div"), el("div.stack.close", { role: "status" })];
  const submit = el("button.button.primary.large", "Split");
  const stage = createStage();
  let [file, set, answer, turn] = [null, null, null, 0];

  const scheme = () => state.schemes.find((each) => each.name === form.elements.kind.value);

  function choose(chosen) {
    file = chosen;
    const offer = { visual: "Drop a picture, or use the sample scan", nmf: "or drop a picture of a QR code" }[
      scheme().name
    ];
    const dropped = () =>
      el(
        "div.chosen.row",
        el("span.grow", named(file.name)),
        button("Remove", () => choose(null), { kind: "small" }),
      );
    put(
      source,
      file ? dropped() : [scheme().name !== "visual" && text, dropZone(offer ?? "or drop a small file", choose)],
    );
  }

  function fitScheme() {
    const info = scheme();
    text.value = SAMPLES[info.name];
    [threshold.value, count.value] = [info.default_shares ?? 3, info.default_shares ?? 5];
    [threshold.disabled, count.disabled] = [info.all_needed, info.max_shares === 2];
    photos.hidden = info.carriers.indexOf("photo") < 1;
    choose(null);
  }

  async function split() {
    if (submit.ariaBusy) return;
    const { name, all_needed: all } = scheme();
    submit.ariaBusy = "true";
    [set, turn] = [null, turn + 1];
    put(
      board,
      waiting(name === "shamir" ? "Splitting…" : "Splitting. The first time, this loads the scheme's networks…"),
    );
    put(outcome);
    try {
      const secret =
        file ?? new Blob([name === "visual" ? decoded((await post("playground/sample")).picture) : text.value]);
      const fields = {
        scheme: name,
        shares: Number(count.value),
        threshold: Number((all ? count : threshold).value),
        photos: !photos.hidden && photos.control.checked,
      };
      const again = () => post("playground/split", fields, { attached: [secret] });
      const made = await again();
      const shares = made.shares.map((share, place) => ({
        name: `share ${place + 1}`,
        place,
        dealt: decoded(share),
        done: [],
      }));
      set = {
        ...made,
        again,
        scheme: name,
        cells: name === "nmf" && !fields.photos,
        shares: shares.map((share) => ({ ...share, data: share.dealt })),
        id: turn,
      };
      put(board, el("div.stack.close", el("div.row.noise", el("span.label", "Noise"), level, reading), stage.element));
      await combine();
    } catch (error) {
      put(board, failed(error));
    }
    submit.ariaBusy = null;
  }

  async function combine() {
    const [mine, given] = [++turn, set.shares.filter((share) => share.data)];
    if (set.sealed) given.push({ name: "the sealed file", data: decoded(set.sealed) });
    answer = null;
    draw();
    const attached = given.map((share) => new Blob([share.data]));
    const result = await post("playground/combine", { names: given.map((share) => share.name) }, { attached }).catch(
      (error) => error,
    );
    if (mine !== turn) return;
    answer = result;
    draw();
    const shown = () =>
      el(
        "div.vault",
        [answer.secret, answer.payload].filter((each) => each != null).map((each) => preview(decoded(each))),
      );
    put(
      outcome,
      answer instanceof Error ? failed(answer) : shown(),
      set.sealed && el("p.faint", "A secret over 16 bytes travels as a sealed file, and the faces share its key."),
      notes(set.report),
    );
  }

  const tampered = async (share, how) =>
    decoded(
      (await post("playground/tamper", { how, level: Number(level.value) }, { attached: [new Blob([share])] })).share,
    );

  const SPOILS = {
    Drop: ["dropped", () => null],
    Swap: ["swapped", async (share, of) => decoded((await (of.other ??= of.again())).shares[share.place])],
    Noise: ["noise added", (share) => tampered(share.data ?? share.dealt, "noise")],
    Forge: ["forged", (share) => tampered(share.dealt, "forge")],
  };

  async function spoil(share, label) {
    const of = set;
    const [word, make] = SPOILS[label] ?? [null, () => share.dealt];
    share.data = await make(share, of);
    share.done = label === "Noise" ? [...share.done.filter((each) => each !== "dropped"), word] : word ? [word] : [];
    if (of === set) await combine();
  }

  /** Enough shares look good and yet give no secret: one of them is forged, and nothing can tell which. */
  const undecided = () => answer instanceof Error && goodShares(answer.report?.verdicts ?? []) >= set.threshold;

  function shareCard(share) {
    const verdict = answer?.report?.verdicts.find((each) => each.source === share.name);
    const check = answer?.report?.check;
    const act = (label, kind = "small") =>
      button(label, () => spoil(share, label), {
        kind,
        key: label === "Restore" ? "Drop" : label,
        "aria-label": `${label} ${share.name}`,
      });
    const read = check?.faces[share.name];
    const faces = set.scheme === "stego";
    const body = () => [
      el(
        `div.${faces ? "pair" : "single"}`,
        share.data ? look(share, set.cells) : el("div.blank"),
        faces && (read ? code(read.code, check.agreed) : el("div.blank")),
      ),
      el(
        "div.controls.grid",
        share.done.length > 0 && act("Restore", "small.restore"),
        Object.keys(SPOILS).map((label) => act(label)),
      ),
    ];
    const history = [...new Set(share.done)].join(", ") || `untouched, ${bytes(share.dealt.length)}`;
    const card = { name: share.name, symbol: "file", body, facts: [set.id, share.done, answer && turn] };
    if (!share.data) return { ...card, tone: "absent", lines: [history] };
    if (!verdict) return { ...card, tone: answer ? "idle" : "flow", lines: [history] };
    if (verdict.status === "good" && undecided())
      return { ...card, tone: "idle", status: "unproven", lines: [matchLine(verdict), history] };
    return {
      ...card,
      tone: toneOf(verdict),
      status: verdict.status,
      lines: [verdict.detail, matchLine(verdict), history],
    };
  }

  function draw() {
    const [tone, status] = !answer
      ? ["flow", "combining"]
      : answer instanceof Error
        ? ["bad", "no secret"]
        : ["good", "recovered"];
    stage.show({
      holders: set.shares.map(shareCard),
      below: [combinerCard("combiner", tone, status, answer?.report?.verdicts ?? [], !undecided() && set.threshold)],
    });
    tellLevel();
  }

  const tellLevel = () =>
    put(
      reading,
      pictureKind(set.shares[0].dealt) ? `deviation of ${level.value} in 255` : `${level.value} bits flipped`,
    );

  const schemes = schemeOptions("kind");
  const form = el(
    "form.panel.stack",
    { autocomplete: "off" },
    group("Scheme", schemes),
    group("Secret", source),
    el("div.columns.two", field("Threshold", threshold), field("Shares", count)),
    photos,
    submit,
  );
  schemes.addEventListener("change", fitScheme);
  level.addEventListener("input", tellLevel);
  count.addEventListener("input", () => scheme().all_needed && (threshold.value = count.value));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    split();
  });
  fitScheme();
  put(
    board,
    empty(
      "playground",
      "Split something",
      "Then drop, swap, add noise to or forge a share. The combiner gives the secret or an error, never a wrong answer.",
    ),
  );
  const top = heading(
    "Playground",
    "All of this happens on this machine, with no cluster. Secrets are in plain view here, so use made-up ones.",
  );
  return { element: el("div.stack", top, el("div.split.medium", form, panel(null, el("div.stack", board, outcome)))) };
}

/** A share as it looks: its picture, or its first bytes as grey levels. It links to the file itself. */
function look({ name, data }, cells) {
  const kind = pictureKind(data);
  const save = () => {
    const href = URL.createObjectURL(new Blob([data]));
    el("a", { href, download: `${name.replace(" ", "-")}.${EXTENSIONS[kind] ?? "kofn"}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 10_000);
  };
  const image = kind ? picture(data, "") : mosaic(data);
  image.classList.toggle("cells", cells || !kind);
  return el(
    "button.look",
    { type: "button", title: "Save this share", "aria-label": `Save ${name}`, onclick: save },
    image,
  );
}

function mosaic(data) {
  const side = Math.min(32, Math.floor(Math.sqrt(data.length)));
  const canvas = el("canvas", { width: side, height: side });
  const pixels = range(side * side).flatMap((place) => [
    data[place] * 0.7,
    data[place] * 0.78,
    70 + data[place] * 0.72,
    255,
  ]);
  canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from(pixels), side), 0, 0);
  return canvas;
}
