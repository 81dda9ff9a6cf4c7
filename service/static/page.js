const TIMEOUT_SECONDS = 130; // A little over the server's own, so that its clearer answer comes first.
const FIELDS = ["question", "answer", "documents"];
const VERDICTS = {
  likely_true: { sign: "✓", name: "Likely true" },
  uncertain: { sign: "?", name: "Uncertain" },
  likely_false: { sign: "✗", name: "Likely false" },
};
const SUPPORT = {
  supported: "Supported by the documents",
  contradicted: "Contradicted by the documents",
  not_found: "Not found in the documents",
};
const SKIP_REASONS = {
  empty: "empty",
  refusal: "a refusal",
  greeting: "a pleasantry",
  question: "a question",
  code: "code",
  heading: "a heading",
  reasoning: "reasoning",
  markup: "markup",
};
const PROBLEMS = {
  429: "The server is busy. Try again in a moment.",
  503: "The model is not ready. Try again in a moment.",
};

/** A failure whose message is fit to show. */
class Problem extends Error {}

const $ = (selector) => document.querySelector(selector);
const percent = (probability) => `${Math.round(probability * 100)}%`;
const whySkipped = (result) => SKIP_REASONS[result.skip_reason] ?? "not a claim";

let pending = null; // The AbortController of the check under way.
let typed = null; // What the user had typed when an example replaced it.
let isEdited = false;

/** Text is only ever added as text, never as HTML. */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** A function that cuts `text` at the server's offsets, which count code points and not UTF-16 units. */
function slicer(text) {
  const points = [...text];
  return (start, end) => points.slice(start, end).join("");
}

function markedSentences(detection) {
  const slice = slicer(detection.response);
  const pieces = [];
  let position = 0;
  for (const sentence of detection.sentences) {
    const span = element("span", slice(sentence.start, sentence.end));
    span.className = sentence.verdict ?? "unchecked";
    span.dataset.label = sentence.verdict
      ? `${VERDICTS[sentence.verdict].sign} ${percent(sentence.factuality)}`
      : `not checked: ${whySkipped(sentence)}`;
    pieces.push(slice(position, sentence.start), span);
    position = sentence.end;
  }
  return [...pieces, slice(position)];
}

function evidenceRows(detection, request) {
  const sliceResponse = slicer(detection.response);
  const sources = { context: slicer(request.context ?? ""), question: slicer(request.question ?? "") };
  return detection.sentences.filter((sentence) => sentence.support).map((sentence) => {
    const support = element("strong", SUPPORT[sentence.support]);
    const row = element("li", element("p", support, sliceResponse(sentence.start, sentence.end)));
    row.className = sentence.verdict;
    if (sentence.evidence) {
      const { source, start, end } = sentence.evidence;
      row.append(element("blockquote", sources[source](start, end)));
    }
    return row;
  });
}

function headline(detection) {
  if (!detection.verdict) return `Nothing to check: the answer is ${whySkipped(detection)}.`;
  const claim = detection.basis === "context" ? "supported" : "true";
  return `${VERDICTS[detection.verdict].name}: ${percent(detection.factuality)} likely to be ${claim}`;
}

function show(detection, request, milliseconds) {
  $("#verdict").textContent = headline(detection);
  $("#verdict").className = detection.verdict ?? "unchecked";
  $("#text").replaceChildren(...markedSentences(detection));
  $("#evidence").replaceChildren(...evidenceRows(detection, request));
  const scoring = Math.round(detection.timing_ms.score);
  const times = `Took ${Math.round(milliseconds)} ms, ${scoring} ms of it scoring, on ${detection.model}.`;
  $("#about").textContent = [...detection.warnings, times].join(" ");
  $("#result").hidden = false;
  $("#result").scrollIntoView({ block: "start" });
}

function readRequest() {
  const [question, response, context] = FIELDS.map((id) => $(`#${id}`).value).map((text) => (text.trim() ? text : null));
  if (!question && !response) throw new Problem("Type a question, an answer, or both.");
  return { question, response, context, sentences: true };
}

function keyProblem(message) {
  $("details").open = true;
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
  const body = await reply.json().catch(() => null);
  throw new Problem(PROBLEMS[reply.status] ?? body?.error?.message ?? `The server answered with status ${reply.status}.`);
}

/** Drops the verdict and any check under way, which were for other text. */
function clearResult() {
  pending?.abort();
  pending = null;
  $("#result").hidden = true;
  $("#error").textContent = "";
  $("[type=submit]").textContent = "Check";
}

async function check() {
  clearResult();
  const controller = new AbortController();
  pending = controller;
  $("[type=submit]").textContent = "Checking…";
  const late = new Problem(`The server did not answer within ${TIMEOUT_SECONDS} seconds.`);
  const timer = setTimeout(() => controller.abort(late), TIMEOUT_SECONDS * 1000);
  const began = performance.now();
  try {
    const request = readRequest();
    show(await detect(request, controller.signal), request, performance.now() - began);
  } catch (error) {
    if (pending !== controller) return;
    const cause = controller.signal.reason ?? error;
    $("#error").textContent = cause instanceof Problem ? cause.message : "The server cannot be reached.";
    $("#error").scrollIntoView({ block: "nearest" });
  } finally {
    clearTimeout(timer);
    if (pending === controller) $("[type=submit]").textContent = "Check";
  }
}

function fill(values) {
  for (const id of FIELDS) $(`#${id}`).value = values[id] ?? "";
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  check();
});

for (const id of FIELDS) {
  $(`#${id}`).addEventListener("input", () => {
    isEdited = true;
    clearResult();
  });
}

for (const button of document.querySelectorAll("#examples button")) {
  button.addEventListener("click", () => {
    if (isEdited) {
      typed = Object.fromEntries(FIELDS.map((id) => [id, $(`#${id}`).value]));
      $("#undo").hidden = false;
      isEdited = false;
    }
    fill(button.dataset);
    check();
  });
}

$("#undo").addEventListener("click", () => {
  fill(typed);
  isEdited = true;
  $("#undo").hidden = true;
  clearResult();
  $("#answer").focus();
});
