// Steps as text: the file of analysis/corrections.py, and what the page says of a step.

import { Refusal } from "./editing.js";

export function stepText([verb, first, second, third]) {
  const part = (word, value) => (value === null ? "" : ` ${word} ${value}`);
  const rest = {
    join: () => ` ${second}`,
    cut: () => part("at", second) + part("as", third),
    swap: () => ` ${second} at ${third}`,
    delete: () => part("from", second) + part("to", third),
    "set-parent": () => part("to", second ?? "none"),
    confirm: () => part("at", second),
  };
  return `${verb} ${first}${rest[verb]()}`;
}

export function correctionsText({ command, version, tracks }, steps) {
  const header = [`# Apply with: ${command.replace(/\s/g, " ")}`, `version ${version}`, `tracks ${tracks}`];
  return [...header, "", ...steps.map(stepText), ""].join("\n");
}

export function readSteps({ grammar, version, tracks }, text) {
  return text.split("\n").flatMap((line, index) => {
    const [verb, ...words] = line.split("#")[0].toLowerCase().trim().split(/\s+/);
    const rest = words.join(" ");
    if (verb === "tracks" && rest !== tracks) throw new Refusal("It was made for other tracks, whose ids differ.");
    if (verb === "version" && !(Number(rest) <= version)) throw new Refusal("It is from a later release.");
    if (["", "tracks", "version"].includes(verb)) return [];
    const match = Object.hasOwn(grammar, verb) && rest.match(`^${grammar[verb][1]}$`);
    if (!match) throw new Refusal(`Line ${index + 1} is not a step.`);
    return [[verb, ...match.slice(1).map((number) => (number === undefined ? null : Number(number)))]];
  });
}

// How many steps two lists have in common, from the start.
export function sharedSteps(ours, theirs) {
  const parting = ours.findIndex((step, i) => String(step) !== String(theirs[i]));
  return parting < 0 ? ours.length : parting;
}

export function outcome([verb, first, second, third], orphans) {
  const told = {
    join: `${second} is now part of ${first}.`,
    cut: `${first} now ends before frame ${second}. From there on it is ${third ?? "a new track"}.`,
    swap: `${first} and ${second} are swapped from frame ${third} on.`,
    delete: second === null ? `${first} is deleted.` : `The point of ${first} in frame ${second} is deleted.`,
    "set-parent": second === null ? `${first} has no mother.` : `${second} is the mother of ${first}.`,
    confirm: "",
  };
  return told[verb] + (orphans.length ? ` That leaves ${orphans.join(", ")} without a mother. Ctrl+Z takes it back.` : "");
}
