import { request } from "./api.js";
import { $, make, number } from "./dom.js";
import * as state from "./state.js";

const POLL = 300;

let file = null, latest = null, result = null, polling, turn = 0;

export function render() {
  if ($("kinds").children.length) return;
  $("kinds").append(...state.catalogue.kinds.map(({ name, summary, default: checked }) =>
    make("label", {}, make("input", { type: "checkbox", value: name, checked }), make("b", {}, name), make("small", { className: "muted" }, summary))));
  $("file-hint").textContent = `Text, JSON Lines, CSV or Parquet, up to ${state.catalogue.limits.upload / 1e6} MB. A tenth is held out for scoring.`;
  follow(request("training"));
}

/** Show the jobs that a request answers with, and go on asking while one runs. */
async function follow(answer) {
  const mine = ++turn;
  clearTimeout(polling);
  try {
    const jobs = await answer;
    if (mine !== turn) return;
    showJob((latest = jobs.latest));
    showResult(jobs.finished);
    if (latest?.state === "running") polling = setTimeout(() => follow(request("training")), POLL);
  } catch (error) {
    $("train-error").textContent = error.message;
    showJob(null);
    $("start").disabled = false;
  }
}

function showJob(job) {
  const running = job?.state === "running";
  $("job").hidden = !job;
  $("cancel").hidden = !running;
  $("start").disabled = running;
  document.querySelector("[data-view=train]").classList.toggle("busy", running);
  if (!job) return;
  const status = { running: "Training on", finished: "Trained on", failed: "Training failed on", cancelled: "Cancelled training on" }[job.state];
  if ($("job-status").textContent !== `${status} ${job.name}`) $("job-status").textContent = `${status} ${job.name}`;
  $("job-clock").textContent = `${Math.round(job.seconds)} s`;
  $("train-error").textContent = job.error ?? "";
  $("notes").replaceChildren(...job.notes.map((note) => make("li", {}, note)));
  showTask(running && (job.tasks.length ? job.tasks : [["Working", null]]));
}

/** One bar that stays in place, so that its animation doesn't start again at every answer. */
function showTask(tasks) {
  $("task").hidden = !tasks;
  if (!tasks) return;
  const share = tasks.at(-1)[1];
  $("task-name").textContent = tasks.map(([name]) => name).join(" · ");
  if (share) $("task-bar").value = share;
  else $("task-bar").removeAttribute("value");
}

function showResult(job) {
  if (job?.id === result?.id) return;
  result = job;
  $("result").hidden = !job;
  if (!job) return;
  const base = `api/training/${job.id}`;
  $("result-title").textContent = `Result for ${job.name}`;
  $("report").src = $("save-report").href = `${base}/report.html`;
  $("save-all").href = `${base}/tokenizers.zip`;
  $("downloads").replaceChildren(...job.models.flatMap((name, index) =>
    [index ? ", " : "", make("a", { href: `${base}/tokenizers.zip?only=${encodeURIComponent(name)}`, download: `${name}.zip` }, name)]));
  $("result").scrollIntoView({ behavior: "smooth" });
  dispatchEvent(new Event("shelfchange"));
}

function choose(chosen) {
  if (!chosen) return;
  const limit = state.catalogue.limits.upload, fits = chosen.size <= limit;
  file = fits ? chosen : null;
  $("file-name").textContent = `${chosen.name} (${number(Math.ceil(chosen.size / 1000))} kB)`;
  $("train-error").textContent = fits ? "" : `The page takes files of up to ${limit / 1e6} MB. For a larger one, use \`tokbench run FILE\`.`;
}

$("order-form").onsubmit = (event) => {
  event.preventDefault();
  if (!file) return ($("train-error").textContent ||= "Choose a text file first.");
  const query = new URLSearchParams({ name: file.name, size: $("vocab-size").value, encoding: $("encoding").value, field: $("field").value });
  for (const box of $("kinds").querySelectorAll(":checked")) query.append("kind", box.value);
  showJob({ name: file.name, state: "running", seconds: 0, notes: [], tasks: [["Sending the file", null]] });
  $("cancel").hidden = true;
  $("job").scrollIntoView({ block: "nearest" });
  follow(request(`training?${query}`, file));
};
$("cancel").onclick = () => follow(request(`training/${latest.id}/cancel`, ""));
$("try").onclick = () => state.set({ view: "segment", t: result.models.map((name) => `new/${name}`) });
$("file").onchange = () => choose($("file").files[0]);

// A file dropped anywhere is taken, or the browser would leave the page to show it.
const carriesFile = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => carriesFile(event) && event.preventDefault());
addEventListener("drop", (event) => {
  if (!carriesFile(event)) return;
  event.preventDefault();
  choose(event.dataTransfer.files[0]);
  if ($("train").hidden) state.set({ view: "train" });
});
