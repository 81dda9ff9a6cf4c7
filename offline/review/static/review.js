// Moves through the queue, and saves each label as it is given.

import { $, showAnswer, showChosen, showMarks } from "./show.js";

let length = 0;
let number = 0;
let answer = null; // Null past the end of the queue.
let chosen = null; // A sentence's position, or null for the whole answer.
let isBusy = false;

async function call(path, body) {
  const headers = { "x-token": location.hash.slice(1), "content-type": "application/json" };
  const sending = fetch(`api/${path}`, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  const reply = await sending.catch(() => {
    throw new Error("`pinose review` does not answer. Start it again, and open its new address.");
  });
  const result = await reply.json();
  if (!reply.ok) throw new Error(result.detail);
  return result;
}

/** Keys are ignored while a call is out, so that no label can go to an answer that has not been seen. */
async function alone(work) {
  if (isBusy) return;
  isBusy = true;
  try {
    await work();
    $("#error").textContent = "";
  } catch (error) {
    $("#error").textContent = error.message;
  }
  isBusy = false;
}

function showTally({ right, wrong }) {
  $("#tally").textContent = `Labelled so far: ${right} right, ${wrong} wrong`;
}

function choose(position) {
  chosen = position;
  showChosen(answer, chosen);
  $("#prompt").textContent = chosen === null ? "Is the whole answer right?" : `Is sentence ${chosen + 1} right?`;
}

async function open(wanted) {
  answer = wanted < length ? await call(`answers/${wanted}`) : null;
  number = wanted;
  $("main").hidden = !answer;
  $("#end").hidden = Boolean(answer);
  $("#place").textContent = answer ? `Answer ${number + 1} of ${length}` : "";
  $("#prompt").textContent = "";
  $("#back").disabled = number === 0;
  for (const name of ["right", "wrong", "next"]) $(`#${name}`).disabled = !answer;
  if (answer) {
    showAnswer(answer);
    choose(null);
  }
  scrollTo(0, 0);
}

/** A sentence's label leaves the answer in view, since it may have other wrong ones. */
async function save(label) {
  const saving = call(`answers/${number}/labels`, { label, sentence: chosen });
  const isWhole = chosen === null;
  const { marks, tally } = await saving.catch((error) => {
    throw new Error(`Not saved. ${error.message}`);
  });
  showTally(tally);
  if (isWhole) return open(number + 1);
  showMarks(marks);
  if (marks.answer === false) $("#prompt").textContent = "Saved. Label another sentence, or go on with →";
}

/** Steps through the sentences, with the whole answer between the last and the first. */
function step(by) {
  const places = answer.sentences.length + 1;
  const place = ((chosen ?? -1) + 1 + by + places) % places;
  choose(place === 0 ? null : place - 1);
}

const BUTTONS = { r: "#right", w: "#wrong", arrowleft: "#back", arrowright: "#next" };
const CHOICES = { arrowdown: () => step(1), arrowup: () => step(-1), escape: () => choose(null) };

$("#right").onclick = () => alone(() => save(true));
$("#wrong").onclick = () => alone(() => save(false));
$("#back").onclick = () => alone(() => open(number - 1));
$("#next").onclick = () => alone(() => open(number + 1));
$("#sentences").onclick = (event) => {
  const position = [...$("#sentences").children].indexOf(event.target.closest(".sentence"));
  if (position >= 0) choose(position === chosen ? null : position);
};
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || !(key in BUTTONS || key in CHOICES)) return;
  event.preventDefault();
  if (key in BUTTONS && !event.repeat) $(BUTTONS[key]).click(); // A key that is held down labels one answer.
  if (key in CHOICES && answer) CHOICES[key]();
});
addEventListener("hashchange", () => location.reload()); // The address of a new start, pasted into the same tab.

alone(async () => {
  const queue = await call("queue");
  length = queue.length;
  showTally(queue.tally);
  await open(queue.first);
});
