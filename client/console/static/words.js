export const SCHEMES = {
  shamir: "Any bytes, of any size",
  stego: "Each share is a generated face",
  nmf: "A QR code, as matrix factors",
  visual: "An image, inside two photos",
};

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const listed = (names, joint = "conjunction") => new Intl.ListFormat("en-GB", { type: joint }).format(names);

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(size || 1) / 10));
  return power ? `${(size / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : counted(size, "byte");
}

/** In its two largest units. */
export function duration(seconds) {
  let left = Math.ceil(seconds);
  const parts = Object.entries({ d: 86400, h: 3600, m: 60, s: 1 }).flatMap(([unit, length]) => {
    const count = Math.floor(left / length);
    left -= count * length;
    return count ? `${count}${unit}` : [];
  });
  return parts.slice(0, 2).join(" ") || "0s";
}

export const day = (time) => new Date(time * 1000).toLocaleDateString(undefined, { dateStyle: "medium" });
export const clock = (time) => new Date(time * 1000).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** Why a node failed, for its own card, which need not repeat its name and address. */
export const withoutAddress = (problem) => problem.replace(/^\S+ at \S+:\d+ /, "");

/** A message of the API as a sentence. One that starts with a name keeps the name's case. */
export function sentence(text) {
  const common = /^(a|an|the|this|that|these|there|too|no|nobody|nothing|only|it|its|every|request|names|cannot) /;
  return (common.test(text) ? text[0].toUpperCase() + text.slice(1) : text) + (/[.?]$/.test(text) ? "" : ".");
}
