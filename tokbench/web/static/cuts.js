// Shows aligned cuts, and describes the token under the pointer or the keyboard's focus.
import { $, make } from "./dom.js";

const MOST_DESCRIBED = 8;

export class Cuts {
  #box;
  #reply = null;
  #marked = [];

  constructor(box) {
    this.#box = box;
    box.lang = "zh";
    box.addEventListener("pointerover", (event) => this.#describe(event.target));
    box.addEventListener("focusin", (event) => this.#describe(event.target));
    box.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.#clear());
    box.addEventListener("focusout", () => this.#clear());
    box.addEventListener("keydown", (event) => this.#move(event));
    addEventListener("statechange", () => this.#clear());
  }

  show(reply) {
    this.#clear();
    this.#box.querySelector("[tabindex]")?.removeAttribute("tabindex");
    const kept = reply && reply.frame === this.#reply?.frame;
    if (!kept) this.#box.innerHTML = reply?.frame ?? "";
    if (reply) this.#patch(kept ? this.#reply.columns : [], reply.columns);
    this.#reply = reply;
    this.#columns()[0]?.children[0].setAttribute("tabindex", 0);
  }

  /** Replace only the columns that changed: making the rest again would be most of a keystroke's cost. */
  #patch(was, is) {
    const most = Math.min(was.length, is.length);
    let head = 0, tail = 0;
    while (head < most && was[head] === is[head]) head++;
    while (head + tail < most && was.at(-1 - tail) === is.at(-1 - tail)) tail++;
    const text = this.#box.querySelector(".cuts-text"), columns = this.#columns(), changed = new Range();
    changed.selectNodeContents(text);
    if (head < was.length) changed.setStartBefore(columns[head]);
    else changed.collapse();
    if (tail) changed.setEndBefore(columns.at(-tail));
    changed.deleteContents();
    changed.insertNode(changed.createContextualFragment(is.slice(head, is.length - tail).join("")));
  }

  #columns() {
    return [...this.#box.querySelectorAll(".cuts-text > div")];
  }

  /** The row that `target` is in, and the columns from the cut before it to the cut after it. */
  #locate(target) {
    const slot = target.closest(".cuts-text span");
    if (!slot) return null;
    const columns = this.#columns(), row = [...slot.parentNode.children].indexOf(slot);
    let first = columns.indexOf(slot.parentNode), last = first;
    while (!columns[first].children[row].classList.contains("opens")) first--;
    while (!columns[last].children[row].classList.contains("closes")) last++;
    return { slot, columns, row, first, last };
  }

  #describe(target) {
    this.#clear();
    const place = this.#locate(target);
    if (!place) return;
    const { slot, columns, row, first, last } = place;
    for (const column of columns.slice(first, last + 1)) {
      [...column.children].forEach((each, index) => each.classList.add(index === row ? "pointed" : "lit"));
      this.#marked.push(...column.children);
    }
    const { rows, edges } = this.#reply;
    $("tip").replaceChildren(...description(rows[row], edges[first], edges[last + 1]));
    slot.setAttribute("aria-describedby", "tip");
    placeTip(slot.parentNode);
  }

  #clear() {
    for (const slot of this.#marked.splice(0)) {
      slot.classList.remove("pointed", "lit");
      slot.removeAttribute("aria-describedby");
    }
    $("tip").hidden = true;
  }

  #move(event) {
    if (event.key === "Escape") return this.#clear();
    const { slot, columns, row, first, last } = this.#locate(event.target);
    const here = columns.indexOf(slot.parentNode);
    const [column, toRow] = {
      ArrowLeft: [first - 1, row], ArrowRight: [last + 1, row], ArrowUp: [here, row - 1], ArrowDown: [here, row + 1],
      Home: [0, row], End: [columns.length - 1, row],
    }[event.key] ?? [];
    if (column === undefined) return;
    event.preventDefault();
    const next = columns[column]?.children[toRow];
    if (!next || next === slot) return;
    next.tabIndex = 0;
    next.focus();
    slot.removeAttribute("tabindex");
  }
}

function description(row, start, end) {
  const ids = row.ids.filter((_, at) => row.starts[at] < end && (row.ends[at] > start || row.starts[at] === start));
  const lines = ids.slice(0, MOST_DESCRIBED).map((id) => {
    const [piece, bytes] = row.tokens[id];
    const parts = [make("b", {}, piece), make("span", {}, `id ${id}`), make("code", {}, bytes.toUpperCase())];
    return make("div", {}, ...parts);
  });
  const rest = ids.length - lines.length;
  const remark = rest ? `and ${rest} more` : ids.length ? "" : "No token stands for this text.";
  return [make("strong", {}, row.name), ...lines, make("p", {}, remark)];
}

/** Under all the rows, so that the same span stays in sight in each of them. */
function placeTip(column) {
  const tip = $("tip"), box = column.getBoundingClientRect();
  tip.hidden = false;
  const left = Math.max(8, Math.min(box.left, document.documentElement.clientWidth - tip.offsetWidth - 8));
  const fits = box.bottom + tip.offsetHeight + 8 < innerHeight;
  tip.style.left = `${left + scrollX}px`;
  tip.style.top = `${(fits ? box.bottom + 4 : box.top - tip.offsetHeight - 4) + scrollY}px`;
}
