// Photos for the face gate, from the webcam or from files. They stay in memory.

import { el, put, range } from "./dom.js";
import { button, dialog, dropZone, field, notice, toast } from "./parts.js";
import { call, state } from "./store.js";
import { counted } from "./words.js";

const ENROLMENT_SHOTS = 5;

/** A dialog that ends with `use(photos)`, and stays open if that fails. */
async function photograph(title, { intro, shots, verb, use }) {
  const video = el("video", { autoplay: true, playsinline: true, "aria-label": "The webcam's picture" });
  const [screen, actions] = [el("div.camera"), el("div.row.end")];
  let [stream, closed] = [null, false];
  const release = () => stream?.getTracks().forEach((track) => track.stop());

  function shoot() {
    const canvas = el("canvas", { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    return new Promise((done) => canvas.toBlob(done, "image/jpeg", 0.92));
  }

  await dialog(title, (close) => {
    const finish = async (photos) => {
      await use(photos);
      close();
    };
    const capture = async () => {
      const photos = [];
      for (const place of range(shots)) {
        if (place) await new Promise((next) => setTimeout(next, 500));
        photos.push(await shoot());
      }
      if (!closed) await finish(photos);
    };
    const start = async () => {
      try {
        stream = video.srcObject = await navigator.mediaDevices.getUserMedia({
          video: { width: 960, facingMode: "user" },
        });
        if (closed) return release();
        await video.play();
      } catch (error) {
        const why =
          error.name === "NotAllowedError"
            ? "The browser was not allowed to use the webcam."
            : "No webcam could be started.";
        return put(screen, notice("warn", `${why} Choose a photo instead.`));
      }
      put(screen, video);
      put(actions, cancel, button(verb, capture, { kind: "primary", symbol: "face", key: "camera" }));
    };
    const cancel = button("Cancel", () => close());
    put(actions, cancel, button("Use the webcam", start, { kind: "primary", symbol: "face", key: "camera" }));
    const upload = async (chosen) => {
      put(screen, notice("wait", "Looking for the face…"));
      await finish([chosen].flat()).catch((error) => put(screen, notice("bad", error.message)));
    };
    return [
      intro,
      screen,
      dropZone(shots > 1 ? "Drop or choose photos" : "Drop or choose a photo", upload, {
        accept: "image/*",
        multiple: shots > 1,
      }),
      actions,
    ];
  });
  closed = true;
  release();
}

/** Resolves with a photo, or with nothing if the user gives up. */
export async function askForFace() {
  let photo;
  const intro = el(
    "p.faint",
    `The combiner compares one photo with the face enrolled for ${state.user}, and keeps neither.`,
  );
  await photograph("Face check", { intro, shots: 1, verb: "Take the photo", use: (photos) => ([photo] = photos) });
  return photo;
}

/** Only an administrator may enrol. In demo mode, the demo's administrator does it for anyone. */
export async function enrol(user = state.user) {
  const who = el(
    "select",
    state.users.map((name) => el("option", { selected: name === user }, name)),
  );
  let count;
  const use = async (photos) => {
    await call("enroll", { user: who.value, as: state.demo ? "admin" : state.user }, { attached: photos });
    count = photos.length;
  };
  const intro = [
    field("User", who),
    el(
      "p.faint",
      "Turn your head a little between the shots. The participants get shares of a template, and no photo.",
    ),
  ];
  await photograph("Enrol a face", { intro, shots: ENROLMENT_SHOTS, verb: `Take ${ENROLMENT_SHOTS} photos`, use });
  if (count) toast(`Enrolled ${who.value} from ${counted(count, "photo")}.`);
}
