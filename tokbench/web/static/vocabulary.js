import { channel } from "./api.js";
import { $, counted, fillMenu, make, number, onTyped } from "./dom.js";
import * as state from "./state.js";

const ask = channel("vocabulary", show, $("vocabulary-error"));
const page = () => state.getNumber("page") ?? 0;

export function render() {
  const tokenizer = fillMenu($("owner"), state.catalogue.tokenizers.map((each) => each.name), state.get("of"));
  const query = state.get("q") ?? "", order = state.get("order") ?? "id";
  if ($("query").value !== query) $("query").value = query;
  $("order").value = order;
  if ($("tokens").dataset.owner !== tokenizer) $("found").textContent = "Reading the vocabulary…";
  $("tokens").dataset.owner = tokenizer;
  ask({ tokenizer, query, order, script: state.get("script"), page: page() });
}

function show(reply) {
  $("entries").replaceChildren(...(reply?.entries ?? []).map(entryRow));
  const first = page() * state.catalogue.limits.page, last = first + (reply?.entries.length ?? 0);
  $("previous-page").disabled = !first;
  $("next-page").disabled = !reply || last >= reply.count;
  $("found").textContent = last > first ? `${number(first + 1)}–${number(last)} of ${counted(reply.count, "token")}` : "No token matches";
  if (reply) showStatistics(reply.statistics);
}

function entryRow({ id, piece, script, hex, count }) {
  const uses = count === null ? "" : make("small", { className: "muted" }, ` seen ${counted(count, "time")}`);
  const cells = [[id], [make("b", { lang: "zh" }, piece), uses], [script], [make("code", {}, hex)]];
  return make("tr", {}, ...cells.map((contents, index) => make("td", { className: index ? "text" : "" }, ...contents)));
}

function showStatistics({ kind, vocab_size, mean_characters, mean_bytes, scripts }) {
  const shares = Object.entries(scripts).slice(0, 3).map(([name, count]) => `${name} ${Math.round((100 * count) / vocab_size)}%`);
  const summary = `${counted(vocab_size, "token")} (${kind}), on average ${mean_characters.toFixed(2)} characters and ${mean_bytes.toFixed(2)} bytes long. ${shares.join(", ")}.`;
  if ($("statistics").textContent !== summary) {
    $("statistics").textContent = summary;
    const options = Object.entries(scripts).map(([name, count]) => new Option(`${name} (${number(count)})`, name));
    $("script").replaceChildren(new Option("All", ""), ...options);
  }
  $("script").value = state.get("script") ?? "";
}

const filter = (changes) => state.set({ ...changes, page: null });
onTyped($("query"), (q) => filter({ q: q || null }));
$("owner").onchange = () => filter({ of: $("owner").value, script: null });
$("script").onchange = () => filter({ script: $("script").value || null });
$("order").onchange = () => filter({ order: $("order").value });
$("previous-page").onclick = () => state.set({ page: page() - 1 });
$("next-page").onclick = () => state.set({ page: page() + 1 });
