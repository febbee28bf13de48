import { channel } from "./api.js";
import { Cuts } from "./cuts.js";
import { $, counted, fillMenu, make, number } from "./dom.js";
import * as state from "./state.js";
import { text } from "./text.js";

const PAUSE = 700;

const stepCuts = new Cuts($("step-cuts")), sizeCuts = new Cuts($("size-cuts"));
const askStep = channel("merges", showStep, $("merges-error"));
const askSize = channel("resize", showSize, $("merges-error"));
let playing = null;

export function render() {
  const names = state.catalogue.tokenizers.filter((each) => each.has_merges).map((each) => each.name);
  const tokenizer = fillMenu($("bpe"), names, state.get("bpe"));
  askStep(tokenizer ? { tokenizer, text: text(), step: state.getNumber("step") } : null);
  askSize(tokenizer ? { tokenizer, text: text(), size: state.getNumber("size") } : null);
  if (!tokenizer) {
    $("merges-error").textContent = "None of these tokenizers has merges. Train one of the kind bpe, sp-bpe or hf-bpe under Train and compare.";
  }
}

/** Only the `newest` reply may move a slider, which the user may be dragging. */
function showStep(reply, newest) {
  stepCuts.show(reply);
  $("step").closest(".card").hidden = !reply;
  if (!reply) return pause();
  $("step").max = reply.steps;
  if (newest) $("step").value = reply.step;
  const tokens = counted(reply.rows.at(-1).ids.length, "token");
  $("step-status").textContent = reply.steps ? `Step ${number(reply.step)} of ${number(reply.steps)}: ${tokens}` : "No merge applies to this text";
  $("steps").replaceChildren(...reply.nearby.map((step) => stepCard(step, reply.step)));
  const box = $("step-cuts"), merged = box.querySelector(".disputed");
  if (merged) box.scrollTop = merged.offsetTop + (merged.offsetHeight - box.clientHeight) / 2;
}

function stepCard(step, current) {
  return make(
    "li", { className: step.number > current ? "ahead" : "", ariaCurrent: step.number === current ? "step" : null, onclick: () => goTo(step.number) },
    make("small", {}, `Step ${number(step.number)}, in ${counted(step.places, "place")}`),
    make("span", {}, ...step.parts.flatMap((part, index) => [index ? " + " : "", spelt(part)]), " → ", spelt(step.piece)),
    make("small", {}, `id ${step.id}, from size ${number(step.vocab_size)}`),
  );
}

/** A token's name, with the bytes of a partial character written more briefly. */
function spelt(name) {
  const runs = name.split(/((?:<0x[0-9A-F]{2}>)+)/);
  return make("b", {}, ...runs.map((run, index) => (index % 2 ? make("code", {}, run.replace(/<0x|>/g, "")) : run)));
}

function showSize(reply, newest) {
  sizeCuts.show(reply);
  $("size").closest(".card").hidden = !reply;
  if (!reply) return;
  Object.assign($("size"), { min: reply.least, max: reply.most });
  if (newest) $("size").value = reply.size;
  $("least").textContent = number(reply.least);
  $("most").textContent = number(reply.most);
  const [small, whole] = reply.rows.map((row) => row.ids.length);
  $("size-status").textContent = `${counted(small, "token")} at size ${number(reply.size)}; ${number(whole)} with the whole vocabulary`;
}

function goTo(step) {
  $("step").value = step; // The slider keeps it in range.
  state.set({ step: $("step").value });
}

const atEnd = () => $("step").value === $("step").max;

function pause() {
  clearInterval(playing);
  playing = null;
  $("play").textContent = "Play";
}

$("play").onclick = () => {
  if (playing) return pause();
  if (atEnd()) goTo(0);
  $("play").textContent = "Pause";
  playing = setInterval(() => (atEnd() || $("merges").hidden ? pause() : $("forward").click()), PAUSE);
};
$("back").onclick = () => goTo($("step").valueAsNumber - 1);
$("forward").onclick = () => goTo($("step").valueAsNumber + 1);
$("step").oninput = () => goTo($("step").value);
$("size").oninput = () => state.set({ size: $("size").value });
$("bpe").onchange = () => state.set({ bpe: $("bpe").value, step: null, size: null });
$("text").addEventListener("input", pause);
