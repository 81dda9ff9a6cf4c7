// Draws an answer. Text is only ever added as text, never as HTML.

const VERDICTS = { likely_true: "Likely true", uncertain: "Uncertain", likely_false: "Flagged" };
const SUPPORT = { contradicted: "contradicted by the documents", not_found: "not found in the documents" };

export const $ = (selector) => document.querySelector(selector);
const nameOf = (label) => (label ? "right" : "wrong");
const verdictOf = (scored) => `${VERDICTS[scored.verdict] ?? "Scored"} (${scored.factuality.toFixed(2)})`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.dir = "auto";
  made.append(...children);
  return made;
}

/** Sets a badge that shows a label, or nothing if there is none. */
function badge(span, label, words) {
  span.textContent = label == null ? "" : `${words} ${nameOf(label)}`;
  span.classList.toggle("right", label === true);
  span.classList.toggle("wrong", label === false);
  return span;
}

/** The sentence, with its words at fault marked. `points` is the response by code point, as offsets count. */
function words(points, sentence) {
  const slice = (start, end) => points.slice(start, end).join("");
  const pieces = [];
  let position = sentence.start;
  for (const { start, end } of sentence.flagged ? (sentence.spans ?? []) : []) {
    pieces.push(slice(position, start), element("mark", "", slice(start, end)));
    position = end;
  }
  return element("p", "words", ...pieces, slice(position, sentence.end));
}

function sentenceItem(points, sentence) {
  const said = sentence.factuality == null ? ["Not checked"] : [verdictOf(sentence), sentence.reason ?? SUPPORT[sentence.support]];
  const note = element("small", "", said.filter(Boolean).join(" · "), element("span", "mark"));
  const item = element("li", `sentence ${sentence.verdict ?? "unchecked"}`, words(points, sentence), note);
  if (sentence.evidence?.text) item.append(element("blockquote", "", sentence.evidence.text));
  return item;
}

function passageItem(passage, evidence) {
  const isSource = evidence?.text && evidence.source === passage.source && evidence.index === passage.index;
  const start = isSource ? passage.text.indexOf(evidence.text) : -1;
  const { text } = passage;
  const pieces = start < 0 ? [text] : [text.slice(0, start), element("mark", "", evidence.text), text.slice(start + evidence.text.length)];
  return element("div", "passage", element("h3", "", passage.title), element("p", "", ...pieces));
}

/** The last thing that a user said. */
const questionOf = (answer) => answer.passages.findLast((passage) => passage.source !== "context" && passage.title === "user");

export function showAnswer(answer) {
  const points = [...answer.response];
  const question = questionOf(answer);
  $("#asked").hidden = !question;
  $("#question").textContent = question?.text ?? "";
  $("#verdict").textContent = verdictOf(answer);
  $("#verdict").className = answer.verdict ?? "unchecked";
  badge($("#by-caller"), answer.by_caller, "Its caller says");
  $("#sentences").replaceChildren(...answer.sentences.map((sentence) => sentenceItem(points, sentence)));
  $("#response").textContent = answer.response;
  $("#about").textContent = [answer.policy, answer.time.slice(0, 16).replace("T", " "), answer.request_id].filter(Boolean).join(" · ");
  showMarks(answer.marks);
}

export function showMarks(marks) {
  badge($("#mark"), marks.answer, "Labelled");
  document.querySelectorAll(".mark").forEach((span, position) => badge(span, marks.sentences[position], "Labelled"));
}

/** Outlines a sentence, or none for null, and brings its evidence into view. With none, that of the weakest. */
export function showChosen(answer, chosen) {
  const items = [...$("#sentences").children];
  items.forEach((item, position) => item.setAttribute("aria-current", position === chosen));
  items[chosen]?.scrollIntoView({ block: "nearest" });
  const sentence = answer.sentences[chosen] ?? answer.sentences.find((one) => one.factuality === answer.factuality);
  const others = answer.passages.filter((passage) => passage !== questionOf(answer));
  $("#sources").hidden = others.length === 0;
  $("#passages").replaceChildren(...others.map((passage) => passageItem(passage, sentence?.evidence)));
  $("#passages").scrollTop = ($("#passages mark")?.offsetTop ?? 0) - $("#passages").clientHeight / 3;
}
