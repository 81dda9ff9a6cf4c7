// The form: sends its text to the server, and says what went wrong in a visitor's words.

import { FIELDS, fillWithExample, noteTyping, restore, undo } from "./drafts.js";
import { $, element, show } from "./result.js";

const GENERATES = "generates" in document.body.dataset;
const TIMEOUT_SECONDS = 130; // A little over the server's own, so that its clearer answer comes first.
const CHARACTERS_PER_TIMEOUT = 4000;
const TOO_LONG = "That is more text than this server checks at once. Try a shorter answer, or fewer documents.";
const PROBLEMS = {
  too_long: TOO_LONG,
  body_too_large: TOO_LONG,
  overloaded: "The server is busy. Try again in a moment.",
  not_ready: "The model is not ready. Try again in a moment.",
  deadline_exceeded: "The check took too long. Try a shorter text, or try again in a moment.",
};

/** A failure whose message is fit to show. */
class Problem extends Error {}

let pending = null; // The AbortController of the check under way.

function readRequest() {
  const [question, response, context] = FIELDS.map((id) => $(`#${id}`).value).map((text) => (text.trim() ? text : null));
  if (!response && !GENERATES) throw new Problem("Type an answer to check. This server does not write answers.");
  if (!question && !response) throw new Problem("Type a question, an answer, or both.");
  return { question, response, context, sentences: true };
}

function keyProblem(message) {
  $("#access").open = true;
  return new Problem(message);
}

async function detect(request, signal) {
  const key = $("#key").value.trim();
  if (/[^ -~]/.test(key)) throw keyProblem("The key has a character that no key can have, such as a curly quote.");
  const reply = await fetch("detect", {
    method: "POST",
    headers: { "content-type": "application/json", "x-api-key": key, "x-pinose-page": "1" },
    body: JSON.stringify(request),
    signal,
  });
  if (reply.ok) return reply.json();
  if (reply.status === 401) throw keyProblem(key ? "That API key is wrong." : "This server needs its API key.");
  const error = (await reply.json().catch(() => null))?.error;
  throw new Problem(PROBLEMS[error?.code] ?? error?.message ?? `The server answered with status ${reply.status}.`);
}

/** Drops the verdict and any check under way, which were for other text. */
function clearResult() {
  pending?.abort();
  pending = null;
  $("#progress").hidden = true;
  $("#result").hidden = true;
  $("#error").textContent = "";
}

async function check(caption) {
  clearResult();
  const controller = new AbortController();
  pending = controller;
  $("#progress").hidden = false;
  const seconds = Math.round(TIMEOUT_SECONDS * Math.max(1, $("#answer").value.length / CHARACTERS_PER_TIMEOUT));
  const late = new Problem(`The server did not answer within ${seconds} seconds.`);
  const timer = setTimeout(() => controller.abort(late), seconds * 1000);
  const began = performance.now();
  try {
    show(await detect(readRequest(), controller.signal), performance.now() - began, caption);
  } catch (error) {
    if (pending !== controller) return;
    const cause = controller.signal.reason ?? error;
    $("#error").textContent = cause instanceof Problem ? cause.message : "The server cannot be reached.";
    $("#error").scrollIntoView({ block: "nearest" });
  } finally {
    clearTimeout(timer);
    if (pending === controller) $("#progress").hidden = true;
  }
}

function exampleButton(example) {
  const button = element("button", example.name);
  button.addEventListener("click", () => {
    fillWithExample(example);
    check(example.caption);
  });
  return button;
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  check();
});

for (const id of FIELDS) {
  $(`#${id}`).addEventListener("input", () => {
    noteTyping();
    clearResult();
  });
}

$("#undo").addEventListener("click", () => {
  undo();
  clearResult();
  $("#answer").focus();
});

restore();
const examples = await (await fetch("static/examples.json")).json();
$("#examples").append(...examples.filter((example) => example.answer || GENERATES).map(exampleButton));
