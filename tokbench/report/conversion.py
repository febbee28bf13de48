"""What changing a vocabulary gained or cost, for the terminal."""

from typing import Any

from tokbench.conversion.derived import Derived
from tokbench.conversion.measuring import Change
from tokbench.display import counted, visible
from tokbench.neural.adaptation.result import TOLERANCE, Adaptation
from tokbench.report.numbers import megabytes, percent
from tokbench.report.tables import draw_table


def draw_changes(result: Derived | Adaptation) -> list[Any]:
    roles = (("Held out", result.held_out), ("Control", result.control))
    changes = {f"{role}: {change.text}": change for role, change in roles if change}
    header = ["Text", "Bytes", "Tokens before", "Tokens after", "After / before"]
    rows = [
        [label, change.bytes, change.tokens_before, change.tokens_after, _format_ratio(change)]
        for label, change in changes.items()
    ]
    if not any(change.unknown_bytes_before for change in changes.values()):
        return [draw_table(header, rows, right=[4])]
    for row, change in zip(rows, changes.values(), strict=True):
        row += [
            percent(lost / change.bytes) for lost in (change.unknown_bytes_before, change.unknown_bytes_after)
        ]
    return [
        draw_table([*header, "Unknown before", "Unknown after"], rows, right=[4, 5, 6]),
        "One unknown token can hide a whole sentence, so keeping more of a text may take more tokens.",
    ]


def draw_adaptation(result: Adaptation) -> list[Any]:
    view: list[Any] = [
        f"Wrote {visible(str(result.output))}: {counted(result.vocab_size, 'token')}, of which "
        f"{result.kept:,} keep their rows and {result.added:,} are new",
        f"Parameters: {result.parameters_before:,} before, {result.parameters_after:,} after",
    ]
    if effort := result.training:
        view.append(f"Trained the new rows on {megabytes(effort.bytes)} in {effort.seconds:,.0f} s")
    roles = (("Held out", result.held_out), ("Control", result.control))
    stages = ["before", "untrained", "after"] if effort else ["before", "after"]
    rows = [
        [role, *(getattr(each, f"bits_per_byte_{stage}") for stage in stages)] for role, each in roles if each
    ]
    if rows:
        title = "Bits per byte" if result.objective == "causal" else "Masked bits per byte"
        view += ["", *draw_changes(result), "", draw_table([title, *map(str.capitalize, stages)], rows)]
    return [*view, "", _judge(result)]


def _judge(result: Adaptation) -> str:
    roles = (("the held-out text", result.held_out), ("the control", result.control))
    worse = " and ".join(
        f"{each.bits_per_byte_after / each.bits_per_byte_before - 1:.0%} more bits for {role}"
        for role, each in roles
        if each and each.is_worse
    )
    if result.needs_training:
        reason = f"it takes {worse}" if worse else "nothing has shown that it can use its new tokens"
        can_train = result.objective and result.added and not result.training
        advice = " A CORPUS with --budget 10min makes a start." if can_train else ""
        return f"The model needs more training before use: {reason}.{advice}"
    is_recut = any(each.tokens_after != each.tokens_before for _, each in roles if each)
    if result.objective == "masked" and is_recut:
        return "This text is now cut differently, so the bits are only a guide: short tokens are easier."
    if result.held_out or result.control:
        return f"On this text, the model is within {TOLERANCE - 1:.0%} of the original or better."
    return "The model was not scored."


def _format_ratio(change: Change) -> str:
    return f"{change.tokens_after / change.tokens_before:.1%}" if change.tokens_before else ""
