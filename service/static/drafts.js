// Keeps what the user typed, through examples, a reload and the browser's Back. It stays in this tab.

import { $ } from "./result.js";

export const FIELDS = ["question", "answer", "documents"];
const STORAGE_KEY = "pinose";

let isTyped = false; // Whether the form holds the user's own text.
let drafts = []; // Their texts that are not in the form, the latest last.

const readForm = () => Object.fromEntries(FIELDS.map((id) => [id, $(`#${id}`).value]));
const hasOwnText = () => isTyped && Object.values(readForm()).some(Boolean);

function save() {
  $("#undo").hidden = drafts.length === 0;
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ form: readForm(), isTyped, drafts }));
  } catch {
    // Storage is full or turned off, and the page works without it.
  }
}

function fill(values, typed) {
  for (const id of FIELDS) $(`#${id}`).value = values[id] ?? "";
  isTyped = typed;
  save();
}

export function noteTyping() {
  isTyped = true;
  save();
}

export function fillWithExample(example) {
  if (hasOwnText()) drafts.push(readForm());
  fill(example, false);
}

/** Brings back the latest draft. Text that this replaces becomes the oldest, so pressing on comes round to it. */
export function undo() {
  const latest = drafts.pop();
  if (hasOwnText()) drafts.unshift(readForm());
  fill(latest, true);
}

export function restore() {
  try {
    const saved = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    if (!saved) return;
    drafts = saved.drafts;
    fill(saved.form, saved.isTyped);
  } catch {
    // Storage is turned off.
  }
}
