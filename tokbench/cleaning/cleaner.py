"""The whole job. Workers apply the rules and hash each chunk; one process decides, in order, what repeats."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from tokbench.cleaning.changes import Changes, CleaningReport
from tokbench.cleaning.chunks import (
    CHUNK_BYTES,
    Chunk,
    OutputFormat,
    choose_text_key,
    chunk_files,
    without_last_blank_line,
)
from tokbench.cleaning.duplicates import Seen, find_paragraphs, may_recur, take_fingerprint
from tokbench.cleaning.options import BlockDropper, Options, drop_short_lines
from tokbench.cleaning.origin import detect_origin, holds_code
from tokbench.cleaning.rules import (
    Edit,
    Origin,
    Rule,
    apply_edits,
    apply_rules,
    find_affected,
    load_default_rules,
)
from tokbench.corpus import Corpus, CorpusLike, read_corpus
from tokbench.corpus.reading import pop_reading_options
from tokbench.corpus.records import Record
from tokbench.corpus.shards import group_by_size
from tokbench.errors import TokbenchError
from tokbench.files import PathLike, replacing
from tokbench.ownership import CLEANED_TEXT, protecting_inputs
from tokbench.parallel import ordered_map
from tokbench.progress import log, task

Result = TypeVar("Result")

# One process cleans this much in about the time that others take to start.
_BYTES_FOR_ONE_PROCESS = 48 << 20
_SAMPLE_RECORDS = 1000
# What is counted by the steps that see more than one chunk, or whole records.
_UNITS = {
    "duplicate": "paragraphs dropped",
    "near-duplicate": "paragraphs dropped",
    "drop-block": "blocks dropped",
    "min-length": "documents dropped",
    "empty-record": "records dropped",
}


@protecting_inputs()
def clean(
    corpus: CorpusLike, output: PathLike, *, rejects: PathLike | None = None, **options: Any
) -> CleaningReport:
    """Write a cleaned copy of `corpus` to `output`, and all that was dropped to `rejects`.

    `output` ends in .txt or .jsonl, and then perhaps .gz, .bz2, .xz or .zst. The `options` are the flags
    of `tokbench clean`.
    """
    reading = pop_reading_options(options)
    chosen, output_format = Options.parse(options), OutputFormat.of(output)
    rejects_format = None if rejects is None else OutputFormat.of(rejects, tabular=True)
    corpus = read_corpus(corpus, **reading)
    job = _Cleaner(load_default_rules(), chosen, output_format, choose_text_key(corpus))
    total, origins = Changes(), Counter[str]()
    bytes_in = bytes_out = 0
    outputs = [output] if rejects is None else [rejects, output]
    with replacing(*outputs, type=CLEANED_TEXT) as drafts, ExitStack() as stack:
        file = stack.enter_context(output_format.open(drafts[-1]))
        rejects_file = stack.enter_context(rejects_format.open(drafts[0])) if rejects_format else None
        advance = stack.enter_context(task("Cleaning", corpus.known_size))
        gap = b""
        for chunk, data, size in job.run(corpus, origins):
            if data:
                if chunk.after_blank_line and not output_format.records:
                    bytes_out += file.write(gap)
                file.write(data)
                gap = b"\n" if data.endswith(b"\n") else b"\n\n"
            if rejects_format and rejects_file:
                rejects_file.write(b"".join(map(rejects_format.encode_reject, chunk.changes.rejects)))
            total.add(chunk.changes)
            bytes_in += chunk.size
            bytes_out += size
            advance(chunk.size)
        counts = total.count_by_rule(
            {rule.name: rule.unit for rule in job.rules + chosen.list_rewriting_rules()} | _UNITS
        )
        if not bytes_out:
            listed = ", ".join(f"{each.rule} {each.count:,}" for each in counts)
            raise TokbenchError(
                f"Nothing is left of {corpus.name} after cleaning ({listed}), so nothing was written. "
                "Check the file and the rules."
            )
    saved_rejects = None if rejects is None else str(rejects)
    return CleaningReport(corpus.name, str(output), saved_rejects, bytes_in, bytes_out, counts, dict(origins))


@dataclass(frozen=True)
class _Cleaner:
    rules: list[Rule]
    options: Options
    output_format: OutputFormat
    text_key: str

    def run(self, corpus: Corpus, origins: Counter[str]) -> Iterator[tuple[Chunk, bytes, int]]:
        """Each chunk, with what to write for it and the size of that text. Counts files in `origins`."""
        large = corpus.known_size is None or corpus.known_size > _BYTES_FOR_ONE_PROCESS
        slow = bool(self.options.list_rewriting_rules())
        chunks = self._read(corpus, origins)
        if self.options.drop_from is not None or self.options.drop_until is not None:
            chunks = self._drop_blocks(chunks, BlockDropper(self.options.drop_from, self.options.drop_until))
        chunks = _drop_duplicates(_map(self._tidy, chunks, large or self.options.near_duplicates))
        return _map(self._finish, chunks, in_processes=True) if slow else map(self._finish, chunks)

    def _read(self, corpus: Corpus, origins: Counter[str]) -> Iterator[Chunk]:
        for chunks in chunk_files(corpus, self.output_format.records):
            origin = None
            for chunk in chunks:
                if origin is None:
                    origin = self._judge_origin(chunk)
                    origins[origin.name.lower()] += 1
                chunk.origin = origin
                yield chunk

    def _judge_origin(self, chunk: Chunk) -> Origin:
        """The origin of the file that starts with this chunk."""
        if self.options.web:
            return Origin.WEB
        records = chunk.unparsed.records() if chunk.unparsed else chunk.records
        sample = list(islice(records, _SAMPLE_RECORDS))
        # Chats and instructions quote markup and layout on purpose.
        if any(len(record.texts) > 1 for record in sample):
            return Origin.OTHER
        origin = detect_origin(chunk.name, chunk.text or "\n\n".join(record.text for record in sample))
        return origin if self.options.web is None else min(origin, Origin.PROSE)

    def _drop_blocks(self, chunks: Iterable[Chunk], dropper: BlockDropper) -> Iterator[Chunk]:
        def drop_within(text: str, changes: Changes) -> str:
            kept = dropper.apply(text, changes)
            dropper.inside = False
            return kept if text.endswith("\n") else kept.removesuffix("\n")

        for chunk in chunks:
            # The patterns see tidied lines, with separators and boilerplate still among them.
            self._apply_rules(chunk, [rule for rule in self.rules if not rule.drops_lines])
            if chunk.records:
                dropper.inside = False
                chunk.records = [
                    _rewrite_record(record, drop_within, chunk.changes) for record in chunk.records
                ]
            else:
                chunk.text = dropper.apply(chunk.text, chunk.changes)
            yield chunk
        if dropper.inside:
            log.warning("Nothing matched --drop-until after the last --drop-from: that block ran to the end.")

    def _apply_rules(self, chunk: Chunk, rules: list[Rule]) -> None:
        chunk.load()
        safe = [rule for rule in rules if rule.origin is Origin.OTHER]
        allowed = [rule for rule in rules if rule.origin <= chunk.origin]
        if chunk.text:
            if self._is_code(chunk.origin, chunk.text):
                chunk.origin, allowed = Origin.OTHER, safe
            elif chunk.origin is not Origin.OTHER and not chunk.text.endswith("\n"):
                chunk.text += "\n"
            chunk.text = apply_rules(allowed, chunk.text, chunk.changes)
        keeping_lines = [rule for rule in allowed if chunk.origin is Origin.WEB or not rule.drops_lines]

        def tidy(text: str, changes: Changes) -> str:
            if chunk.origin is Origin.OTHER or self._is_code(chunk.origin, text):
                return apply_rules(safe, text, changes)
            text = text.replace("\r\n", "\n")
            body = without_last_blank_line(text)
            # A record of prose is dropped whole or not at all.
            rules = keeping_lines if "\n" in text.strip() else allowed
            return apply_rules(rules, body, changes) + text[len(body) :]

        changing = find_affected(allowed, [without_last_blank_line(record.text) for record in chunk.records])
        for index, record in enumerate(chunk.records):
            if index in changing:
                chunk.records[index] = _rewrite_record(record, tidy, chunk.changes)

    def _is_code(self, origin: Origin, text: str) -> bool:
        """Whether `text` is code in a file that began as prose."""
        return origin is not Origin.OTHER and not self.options.web and holds_code(text)

    def _tidy(self, chunk: Chunk) -> Chunk:
        self._apply_rules(chunk, self.rules)
        near = self.options.near_duplicates
        if chunk.records:
            chunk.fingerprints = [take_fingerprint(each.text, near, each.messages) for each in chunk.records]
        elif chunk.origin is not Origin.OTHER or (near and not holds_code(chunk.text)):
            chunk.spans = find_paragraphs(chunk.text)
            chunk.fingerprints = [take_fingerprint(chunk.text[start:end], near) for start, end in chunk.spans]
        return chunk

    def _finish(self, chunk: Chunk) -> tuple[Chunk, bytes, int]:
        """Apply the rules that would have hidden duplicates, and encode what is left."""
        rules, least, changes = self.options.list_rewriting_rules(), self.options.min_length, chunk.changes
        if rules:
            chunk.records = [
                _rewrite_record(each, partial(apply_rules, rules), changes) for each in chunk.records
            ]
        if least:
            rules.append(Rule("min-length", _UNITS["min-length"], partial(drop_short_lines, least)))
        if rules:
            chunk.text = apply_rules(rules, chunk.text, changes)
        kept = []
        for record in chunk.records:
            length = len(record.text.strip())
            if length >= max(least, 1):
                kept.append(record)
            else:
                changes.record_drop(
                    "min-length" if length else "empty-record", record.text, record=record.value
                )
        chunk.records = kept
        data, size = self.output_format.encode(chunk, self.text_key)
        chunk.text, chunk.records = "", []
        return chunk, data, size


def _drop_duplicates(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    seen = Seen()
    for chunk in chunks:
        repeats = seen.find_repeats(chunk.fingerprints)
        edits: list[Edit] = []
        for index, rule in repeats.items():
            if chunk.records:
                chunk.changes.record_drop(rule, chunk.records[index].text, record=chunk.records[index].value)
                continue
            start, end = chunk.spans[index]
            if not may_recur(chunk.text[start:end]):
                chunk.changes.record_drop(rule, chunk.text[start:end])
                edits.append((start, end, None))
        chunk.text = apply_edits(chunk.text, edits)
        chunk.records = [record for index, record in enumerate(chunk.records) if index not in repeats]
        chunk.spans, chunk.fingerprints = [], []
        yield chunk


def _rewrite_record(record: Record, rewrite: Callable[[str, Changes], str], changes: Changes) -> Record:
    texts = [rewrite(text, changes) for text in record.texts]
    return record if texts == record.texts else record.with_texts(texts)


def _map(work: Callable[[Chunk], Result], chunks: Iterable[Chunk], in_processes: bool) -> Iterator[Result]:
    """Small files travel to a worker together."""
    batches = group_by_size(chunks, CHUNK_BYTES // 2, attrgetter("size"))
    for results in ordered_map(partial(_apply_to_each, work), batches, holds_gil=in_processes):
        yield from results


def _apply_to_each(work: Callable[[Chunk], Result], chunks: list[Chunk]) -> list[Result]:
    return [work(chunk) for chunk in chunks]
