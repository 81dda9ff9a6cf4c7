// Shows a detection. Text is only ever added as text, never as HTML.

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
  reasoning: "reasoning",
  markup: "markup",
};

export const $ = (selector) => document.querySelector(selector);
const percent = (probability) => `${Math.round(probability * 100)}%`;
const whySkipped = (result) => SKIP_REASONS[result.skip_reason] ?? "not a claim";

export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** The text from `start` to `end`, with each of `ranges` put through `wrap`. `points` is the text by code point. */
function wrapped(points, { start, end }, ranges, wrap) {
  const pieces = [];
  let position = start;
  for (const range of ranges) {
    pieces.push(points.slice(position, range.start).join(""), wrap(range));
    position = range.end;
  }
  return [...pieces, points.slice(position, end).join("")];
}

function withWordsAtFault(points, sentence) {
  const mark = (span) => element("mark", points.slice(span.start, span.end).join(""));
  return wrapped(points, sentence, sentence.spans ?? [], mark);
}

function labelledSentence(points, sentence) {
  const span = element("span", ...withWordsAtFault(points, sentence));
  span.className = sentence.verdict ?? "unchecked";
  span.dataset.label = sentence.verdict
    ? `${VERDICTS[sentence.verdict].sign} ${percent(sentence.factuality)}`
    : `not checked: ${whySkipped(sentence)}`;
  return span;
}

function titleOf(sentence) {
  if (!sentence.support) return sentence.flagged ? "Likely false, by what the model knows" : "The model is not sure";
  return sentence.verdict === "uncertain" ? "The documents may not support this" : SUPPORT[sentence.support];
}

/** A sentence, what is wrong with it, and the passage that it was checked against. */
function finding(points, sentence) {
  const words = element("p", ...withWordsAtFault(points, sentence));
  const item = element("li", element("strong", titleOf(sentence)), words);
  item.className = `finding ${sentence.verdict}`;
  if (sentence.reason) item.append(element("small", "Why"), element("p", sentence.reason));
  if (sentence.evidence) item.append(element("small", "The documents say"), element("blockquote", sentence.evidence.text));
  return item;
}

function summaryOf(detection, flagged) {
  if (!detection.verdict) return `The answer is ${whySkipped(detection)}.`;
  const claims = detection.sentences.filter((sentence) => sentence.verdict).length;
  const odds = `${percent(detection.factuality)} likely to be ${detection.basis === "context" ? "supported" : "true"}.`;
  const count = `${flagged.length || "None"} of ${claims} claims ${flagged.length > 1 ? "are" : "is"} flagged.`;
  const summary = claims > 1 ? `${count} The weakest is ${odds}` : `It is ${odds}`;
  const isExplainedBelow = detection.sentences.some((sentence) => sentence.reason === detection.reason);
  return detection.reason && !isExplainedBelow ? `${summary} ${detection.reason}` : summary;
}

export function show(detection, milliseconds, caption) {
  const points = [...detection.response]; // Offsets count code points, and a string's own count UTF-16 units.
  const having = (verdict) => detection.sentences.filter((sentence) => sentence.verdict === verdict);
  const flagged = having("likely_false");
  const doubted = having("uncertain").filter((sentence) => sentence.support || sentence.reason);
  const supported = having("likely_true").filter((sentence) => sentence.evidence);
  const findings = (sentences) => sentences.map((sentence) => finding(points, sentence));
  const verdict = VERDICTS[detection.verdict];
  const whole = { start: 0, end: points.length };
  const scoring = Math.round(detection.timing_ms.score);
  const times = `Took ${Math.round(milliseconds)} ms, ${scoring} ms of it scoring, on ${detection.model}.`;

  $("#caption").textContent = caption ? `In this example: ${caption}` : "";
  $("#verdict").textContent = verdict ? `${verdict.sign} ${verdict.name}` : "Nothing to check";
  $("#verdict").className = detection.verdict ?? "unchecked";
  $("#summary").textContent = summaryOf(detection, flagged);
  $("#generated").hidden = !detection.generated;
  $("#findings").replaceChildren(...findings([...flagged, ...doubted]));
  $("#text").replaceChildren(...wrapped(points, whole, detection.sentences, (one) => labelledSentence(points, one)));
  $("#passed ul").replaceChildren(...findings(supported));
  $("#passed").hidden = supported.length === 0;
  $("#about").textContent = [...detection.warnings, times].join(" ");
  $("#result").hidden = false;
  $("#result").scrollIntoView({ block: "nearest" });
}
