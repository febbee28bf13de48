"""Every command's time and memory, on a small and a large input: python benchmarks/commands.py [WORD]...

With words, only the commands that hold one of them are timed. Each runs once, after the kernels are compiled.
`adapt` needs the Hub, and it and `trial` need PyTorch. `kinds.py` compares the kinds with their libraries.

Small is the bundled sample, 100 chats, the UDHR's translations and a site of 120 short chapters. Large is
8 MB of the classics, all the dialogues, NTREX and the novel's site. `SMALL` and `LARGE` hold the settings.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import requests
import typer
from timing import SCRATCH, SHARED, TOKBENCH, Cost, corpus, print_table, run_command

import tokbench
from tokbench.cli.app import build_app
from tokbench.corpus import sample_path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from novel_site import chapters, novel_site

SMOL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
SENTENCE = "红楼梦是中国古典文学的瑰宝。"

# Both folders hold files of the same names. A command may use what an earlier one wrote: see `NEEDS`.
COMMANDS = [
    "--help",
    "list",
    "crawl hongloumeng --url {url} -o crawled.txt",
    "clean text.txt -o cleaned.txt",
    "run text.txt -o run",
    "train bpe text.txt --vocab-size {size} -o trained",
    "train unigram text.txt --vocab-size {size} -o trained",
    "encode bpe --file text.txt",
    "decode bpe",
    "segment --file passage.txt -t bpe -t unigram",
    "vocab bpe --corpus text.txt",
    "compare text.txt -t bpe -t unigram --html report.html",
    "compare --parallel {parallel} -t bpe -t unigram",
    "trial text.txt -t bpe -t unigram --seeds 1 --budget {budget} --test passage.txt",
    "sweep text.txt",
    "export bpe --to hf -o exported",
    "export bpe --to gguf -o exported.gguf",
    "export bpe --to tiktoken -o ranks --check text.txt",
    f"extend {SMOL} text.txt --add {{add}} -o smol",
    "prune bpe text.txt --vocab-size {pruned} -o pruned",
    f"adapt {SMOL} -t smol -o adapted {{adapting}}",
    "pack bpe text.txt --eot -o tokens",
    "pack bpe text.txt --eot --validation 0.1 -o held",
    "pack bpe text.txt --eot --to megatron -o megatron",
    "pack bpe chats.jsonl --chat -o chats",
    "windows tokens --length 16 -t bpe",
    "bow bpe text.txt -o bags",
    "skipgram bpe text.txt -o pairs",
    "embed train bpe text.txt --epochs 1 -o vectors",
    "embed similar vectors 宝玉",
    "embed analogy vectors 宝玉 黛玉 贾母",
    "embed evaluate {word_sets} -e vectors",
    "embed plot vectors -o map.svg",
    "serve -t bpe -t unigram --port 0",
]
NEEDS = {"adapt": "extend", "windows": "-o tokens", "embed": "embed train"}
SMALL = {"size": 3000, "add": 100, "pruned": 2000, "budget": "20kB", "adapting": "--sample 0"}
LARGE = {
    "size": 32_000,
    "add": 4000,
    "pruned": 16_000,
    "budget": "300kB",
    "adapting": "--test passage.txt --sample 500B",
}


def prepare(name: str, text: str, size: int, passage: int, chats: int | None) -> Path:
    """A folder with the inputs."""
    folder = SCRATCH / "commands" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "text.txt").write_bytes(text.encode())
    (folder / "passage.txt").write_bytes(text[-passage:].encode())
    with (folder / "chats.jsonl").open("w", encoding="utf-8") as file:
        for dialogue in corpus("zh/modern_dialogue.txt").read_text("utf-8").split("\n\n")[:chats]:
            turns = enumerate(dialogue.splitlines())
            if messages := [{"role": ("user", "assistant")[n % 2], "content": line} for n, line in turns]:
                file.write(json.dumps({"messages": messages}, ensure_ascii=False) + "\n")
    tokbench.train("unigram", folder / "text.txt", size).save(folder / "unigram")
    bpe = tokbench.train("bpe", folder / "text.txt", size, chat="chatml")
    bpe.save(folder / "bpe")
    (folder / "ids.txt").write_text(" ".join(map(str, bpe.encode(text))), "utf-8")
    # These compile the kernels that the trainings did not.
    tokbench.compare([folder / "bpe", folder / "unigram"], folder / "text.txt")
    next(tokbench.SkipGrams(bpe, sample_path()).batches())
    return folder


def measure(command: str, folder: Path, values: dict[str, object]) -> Cost:
    arguments = [*TOKBENCH, *shlex.split(command.format(**values))]
    if command.startswith("serve"):
        return until_first_reply(arguments, folder)
    with (folder / "ids.txt").open("rb") as ids:  # Only `decode` reads them.
        return run_command(*arguments, cwd=folder, stdin=ids)


def until_first_reply(arguments: list[str], folder: Path) -> Cost:
    start = time.perf_counter()
    with psutil.Popen(arguments, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline().decode())[0]
            with requests.Session() as session:
                session.trust_env = False
                question = {"text": SENTENCE, "tokenizers": ["bpe", "unigram"]}
                session.post(f"{address}api/segment", json=question, timeout=60).raise_for_status()
            return Cost(time.perf_counter() - start, server.memory_info().rss / 1e6, "")
        finally:
            server.terminate()


def choose(words: list[str]) -> list[str]:
    """The commands that hold one of the words, and those whose outputs they need."""
    chosen = [command for command in COMMANDS if any(word in command for word in words or [""])]
    needed = [NEEDS[name] for command in chosen if (name := command.split()[0]) in NEEDS]
    return [command for command in COMMANDS if command in chosen or any(each in command for each in needed)]


def check_all_are_listed() -> None:
    for name, command in typer.main.get_command(build_app()).commands.items():
        for words in [f"{name} {child}" for child in getattr(command, "commands", ())] or [name]:
            if not any(f"{listed} ".startswith(f"{words} ") for listed in COMMANDS):
                sys.exit(f"`tokbench {words}` is missing from COMMANDS.")


def main() -> None:
    check_all_are_listed()
    classics = corpus("zh/classics.txt").read_bytes()
    large_text = classics[: classics.index(b"\n", 8_000_000) + 1].decode()
    small = prepare("small", sample_path().read_text("utf-8"), SMALL["size"], passage=2000, chats=100)
    large = prepare("large", large_text, LARGE["size"], passage=10_000, chats=None)

    def shared(name: str) -> str:
        return shlex.quote(str(SHARED / name))

    with novel_site(chapters(120)) as short_book, novel_site() as novel:
        small_values = {"parallel": shared("parallel/udhr"), "word_sets": shared("eval/zh_wordsim240.txt")}
        large_values = {"parallel": shared("parallel/ntrex"), "word_sets": shared("eval")}
        inputs = [
            (small, SMALL | small_values | {"url": short_book.url}),
            (large, LARGE | large_values | {"url": novel.url}),
        ]

        def row(command: str) -> list[object]:
            costs = [measure(command, folder, values) for folder, values in inputs]
            label = command.replace(SMOL, "SMOL")
            return [f"`{label}`", *(each for cost in costs for each in (cost.seconds, round(cost.megabytes)))]

        print_table(("Command", "Small: s", "MB", "Large: s", "MB"), map(row, choose(sys.argv[1:])))


if __name__ == "__main__":
    main()
