"""Parse the regular expressions that an automaton can run, and that tiktoken and tokenizers read alike."""

import re
from dataclasses import dataclass

from tokbench.engine import unicode
from tokbench.engine.unicode import CharacterSet

_MOST_REPEATS = 256
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r"}
_SHORTHANDS = {"s": "White_Space", "d": "Nd"}
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
# The long s and the Kelvin sign match these letters too when case is ignored.
_OTHER_CASES = {"s": "\u017f", "k": "\u212a"}
# Only as much as contractions need. To Oniguruma, ss, st, ff, fi and fl would also match ligatures.
_CASELESS_GROUP = r"\(\?i:(?=(?:(?!s[st]|f[fil])[a-z'’|]|\[[a-z]+\])*\))"


class UnsupportedPatternError(Exception):
    """The pattern is left to the libraries."""


@dataclass(eq=False)
class Character:
    """One character of a set."""

    characters: CharacterSet


@dataclass(eq=False)
class Lookahead:
    """The next character is in the set, or the text ends here and `at_end` allows that."""

    characters: CharacterSet
    at_end: bool


@dataclass(eq=False)
class Choice:
    """Alternatives, the preferred one first. A loop is a choice with an alternative that ends in itself."""

    alternatives: list["Nodes"]


Nodes = tuple[Character | Lookahead | Choice, ...]


class Parser:
    """`nodes` is the pattern, and `tests` lists those of its nodes that look at a character."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._at, self._ignore_case = pattern, 0, False
        self.tests: list[Character | Lookahead] = []
        self.nodes = self._parse_alternatives(r"\Z")

    def _take(self, syntax: str) -> re.Match[str] | None:
        found = re.compile(syntax, re.DOTALL).match(self._pattern, self._at)
        if found:
            self._at = found.end()
        return found

    def _expect(self, syntax: str) -> re.Match[str]:
        if found := self._take(syntax):
            return found
        raise UnsupportedPatternError

    def _parse_alternatives(self, closing: str) -> Nodes:
        alternatives: list[Nodes] = [()]
        while not self._take(closing):
            if self._take(r"\|"):
                alternatives.append(())
            else:
                alternatives[-1] += self._parse_term()
        return (Choice(alternatives),)

    def _parse_term(self) -> Nodes:
        if self._take(r"\$|\\z"):
            return self._add_lookahead(unicode.NOTHING, at_end=True)
        if opening := self._take(r"\(\?([=!])"):
            characters = self._parse_character()
            self._expect(r"\)")
            if opening[1] == "!":
                return self._add_lookahead(unicode.complement(characters), at_end=True)
            return self._add_lookahead(characters, at_end=False)
        if self._take(r"\(\?>"):
            nodes = self._parse_repeat(self._parse_atom(), atomic=True)
            self._expect(r"\)")
            return nodes
        return self._parse_repeat(self._parse_atom(), atomic=False)

    def _add_lookahead(self, characters: CharacterSet, at_end: bool) -> Nodes:
        self.tests.append(Lookahead(characters, at_end))
        return (self.tests[-1],)

    def _parse_atom(self) -> Nodes:
        if self._take(_CASELESS_GROUP):
            self._ignore_case = True
            nodes = self._parse_alternatives(r"\)")
            self._ignore_case = False
            return nodes
        if self._take(r"\((\?:)?"):
            return self._parse_alternatives(r"\)")
        self.tests.append(Character(self._parse_character()))
        return (self.tests[-1],)

    def _parse_repeat(self, atom: Nodes, atomic: bool) -> Nodes:
        least, most = self._parse_count()
        if max(least, most or 0) > _MOST_REPEATS or ((least, most) != (1, 1) and may_be_empty(atom)):
            raise UnsupportedPatternError
        stop: Nodes = ()
        if atomic or self._take(r"\+"):
            # A possessive repeat of one character can stop only where that character doesn't follow.
            if not isinstance(atom[0], Character):
                raise UnsupportedPatternError
            stop = self._add_lookahead(unicode.complement(atom[0].characters), at_end=True)
        if most is None:
            loop = Choice([])
            loop.alternatives = [(*atom, loop), stop]
            return (*atom * least, loop)
        optional: Nodes = ()
        for _ in range(most - least):
            optional = (Choice([atom + optional, stop]),)
        return atom * least + optional

    def _parse_count(self) -> tuple[int, int | None]:
        if sign := self._take("[?*+]"):
            return _COUNTS[sign[0]]
        if exact := self._take(r"\{([0-9]+)\}"):
            return int(exact[1]), int(exact[1])
        if bounds := self._take(r"\{([0-9]+),([0-9]*)\}"):
            least, most = int(bounds[1]), int(bounds[2]) if bounds[2] else None
            if most is not None and most < least:
                raise UnsupportedPatternError
            return least, most
        return 1, 1

    def _parse_character(self) -> CharacterSet:
        if self._take(r"\."):
            return unicode.complement(unicode.between("\n", "\n"))
        if (characters := self._parse_set()) is not None:
            return characters
        return self._with_cases(self._parse_literal(r"[^\\^$|()?*+{}]"))

    def _parse_set(self) -> CharacterSet | None:
        if found := self._take(r"\\([sSdD])|\\([pP])\{(\w+)\}"):
            letter = found[1] or found[2]
            try:
                characters = unicode.with_property(found[3] or _SHORTHANDS[letter.lower()])
            except KeyError:
                raise UnsupportedPatternError from None
            return unicode.complement(characters) if letter.isupper() else characters
        if found := self._take(r"\[(?!:)(\^?)"):
            operands = [[self._parse_member()]]
            while not self._take(r"\]"):
                if self._take("&&"):
                    operands.append([])
                operands[-1].append(self._parse_member())
            characters = unicode.intersection(list(map(unicode.union, operands)))
            return unicode.complement(characters) if found[1] else characters
        return None

    def _parse_member(self) -> CharacterSet:
        """One item between brackets."""
        if (characters := self._parse_set()) is not None:
            return characters
        # To tiktoken alone, -- and ~~ are operators. A hyphen inside the list may be a range to one library.
        plain = r"(?!--|~~|&&)[^\\\[\]-]|(?<=\[)-(?!-)|(?<=\[\^)-(?!-)|-(?=\])"
        first = self._parse_literal(plain)
        if not self._take(r"-(?![\]-])"):
            return self._with_cases(first)
        last = self._parse_literal(plain)
        if last < first:
            raise UnsupportedPatternError
        return unicode.between(first, last)

    def _parse_literal(self, plain: str) -> str:
        if found := self._take(r"\\(?:x\{(10[0-9A-Fa-f]{4}|[0-9A-Fa-f]{1,5})\}|u([0-9A-Fa-f]{4}))"):
            return chr(int(found[1] or found[2], 16))
        if found := self._take(r"\\x([0-7][0-9A-Fa-f])"):
            return chr(int(found[1], 16))
        if found := self._take(r"\\([tnvfr])"):
            return _CONTROLS[found[1]]
        return self._expect(rf"\\[ -/:;=?@\[-`{{-~]|{plain}")[0][-1]

    def _with_cases(self, literal: str) -> CharacterSet:
        cases = literal
        if self._ignore_case:
            cases += literal.upper() + _OTHER_CASES.get(literal, "")
        return unicode.union([unicode.between(case, case) for case in cases])


def may_be_empty(nodes: Nodes) -> bool:
    """Whether `nodes` can match without taking a character."""
    for node in nodes:
        if isinstance(node, Character):
            return False
        # Backwards, so that a loop is never entered: its last alternative is the way out.
        if isinstance(node, Choice) and not any(map(may_be_empty, reversed(node.alternatives))):
            return False
    return True
