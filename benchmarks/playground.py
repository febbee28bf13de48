"""How quickly the playground answers, on a real server: python benchmarks/playground.py

Needs the Hub for GPT-2 and XLM-R. The page is timed too if Chromium is on PATH. It takes about two minutes.
"""

import json
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import psutil
import requests
from timing import TOKBENCH, corpus, print_table

import tokbench

KINDS = ("bpe", "sp-bpe", "sp-unigram", "char")
HUB = {"gpt2": "hf:openai-community/gpt2", "xlm-r": "hf:FacebookAI/xlm-roberta-base"}
SIX = [*KINDS, *HUB]
RUNS = 40

# From the input event until the frame that shows its reply has been drawn.
KEYSTROKE = """async () => {
    const field = document.getElementById("text"), start = performance.now();
    const totals = document.getElementById("totals");
    const shown = new Promise((done) => new MutationObserver(done).observe(totals, {childList: true}));
    field.value += "玉";
    field.dispatchEvent(new InputEvent("input"));
    await shown;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


# The same for a merge step.
STEP = """async () => {
    const steps = document.getElementById("steps"), start = performance.now();
    const shown = new Promise((done) => new MutationObserver(done).observe(steps, {childList: true}));
    document.getElementById("forward").click();
    await shown;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def passages(name: str, length: int) -> list[str]:
    """A different passage for every request, so that no cache holds its answer."""
    text = corpus(name).read_text("utf-8")
    step = (len(text) - length) // RUNS
    return [text[run * step :][:length] for run in range(RUNS)]


def timed(address: str, view: str, questions: Iterable[dict[str, Any]]) -> list[float]:
    times = []
    with requests.Session() as session:
        session.trust_env = False
        for body in map(json.dumps, questions):
            start = time.perf_counter()
            session.post(f"{address}api/{view}", body).raise_for_status()
            times.append(1000 * (time.perf_counter() - start))
    return times


def timed_in_page(address: str, chromium: str, action: str, **state: Any) -> list[float]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-background-networking"]
        )
        page = browser.new_page()
        page.goto(f"{address}#{urlencode(state, doseq=True)}")
        page.wait_for_selector("#cuts span, #merges:has(#step-cuts span) #size-cuts span")
        return [page.evaluate(action) for _ in range(RUNS)]


def cases(address: str) -> Iterator[tuple[str, list[float]]]:
    def segment(texts: list[str]) -> list[float]:
        return timed(address, "segment", ({"text": text, "tokenizers": SIX} for text in texts))

    novel = passages("hongloumeng.txt", 2000)
    yield "Six tokenizers, 2,000 characters of the novel", segment(novel)
    yield "The same, of Chinese Wikipedia", segment(passages("zh/modern_wikipedia.txt", 2000))
    yield "The same, of English", segment(passages("timemachine.txt", 2000))
    yield "Six tokenizers, 50 characters", segment(passages("hongloumeng.txt", 50))
    with ThreadPoolExecutor(20) as clients:
        times = clients.map(segment, (novel[client:][:5] for client in range(20)))
        yield (
            "2,000 characters, 20 clients at once (any error stops the run)",
            [t for each in times for t in each],
        )
    question = {"tokenizer": "bpe", "text": novel[0]}
    yield (
        "A merge step, 2,000 characters",
        timed(address, "merges", (question | {"step": n} for n in range(RUNS))),
    )
    sizes = (question | {"size": 300 + 190 * run} for run in range(RUNS))
    yield "Another vocabulary size, 2,000 characters", timed(address, "resize", sizes)
    for order in ("id", "longest"):
        searches = (
            {"tokenizer": "xlm-r", "query": query, "order": order} for query in ["", *"的a▁", "ing"] * 8
        )
        yield f"Search 250,002 tokens, ordered by {order}", timed(address, "vocabulary", searches)
    if chromium := shutil.which("chromium"):
        for length in (50, 2000):
            yield (
                f"Keystroke to screen, {length:,} characters",
                timed_in_page(address, chromium, KEYSTROKE, text=novel[0][:length], t=SIX),
            )
        longest = passages("hongloumeng.txt", 10_000)[0]
        yield (
            "Merge step to screen, 10,000 characters",
            timed_in_page(address, chromium, STEP, view="merges", bpe="bpe", text=longest),
        )


def rows(address: str, server: psutil.Process) -> Iterator[tuple[Any, ...]]:
    timed(address, "decode", [{"tokenizer": "char", "ids": "1"}])  # Waits until it has started.
    used = sum(server.cpu_times()[:2])
    for name, times in cases(address):
        before, used = used, sum(server.cpu_times()[:2])
        spread = times[0], statistics.median(times), statistics.quantiles(times, n=20)[-1]
        yield name, *map(float, spread), 1000 * (used - before) / len(times)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for kind in KINDS:
            tokbench.train(kind, corpus("hongloumeng.txt"), 8000).save(Path(folder, kind))
        named = [word for name, model in HUB.items() for word in ("-t", f"{name}={model}")]
        command = [*TOKBENCH, "serve", "--port", "0", "--models", folder, *named]
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
            try:
                address = re.search(r"http://\S+", server.stdout.readline())[0]
                header = ("Request to reply, in ms", "First", "Median", "95th percentile", "Server's CPU")
                print_table(header, rows(address, psutil.Process(server.pid)))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
