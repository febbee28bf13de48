"""Set tokbench up in .venv if need be, then run it. This needs only Python 3.11+ and pip.

python start.py run         any tokbench command
python start.py test        the tests; further arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = Path(os.environ.get("TOKBENCH_VENV", ROOT / ".venv"))


def environment(folder: Path, *requirements: str) -> str:
    """The Python of a virtual environment that holds `requirements`."""
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    wanted = repr(requirements).encode() + (ROOT / "pyproject.toml").read_bytes()
    stamp = folder / f"installed-{hashlib.sha256(wanted).hexdigest()[:12]}"
    if not stamp.exists():
        print(f"Installing into {folder}. This happens once, and takes a minute or two.", file=sys.stderr)
        own_pip = find_spec("ensurepip") is not None  # Debian's Python comes without it.
        if not Path(python).exists():
            venv.create(folder, with_pip=own_pip, symlinks=os.name != "nt")
        pip = [python, "-m", "pip"] if own_pip else [sys.executable, "-m", "pip", "--python", python]
        if subprocess.call([*pip, "install", "--quiet", *requirements], cwd=ROOT, stdout=sys.stderr):
            sys.exit("pip failed; its message is above. Mend that, and run this again.")
        if folder.is_relative_to(ROOT):
            # Python 3.11 reads the link to this folder in the locale's encoding, which a Chinese name breaks.
            for link in folder.glob("[Ll]ib/**/site-packages/*tokbench*.pth"):
                link.write_text(os.path.relpath(ROOT, link.parent), encoding="utf-8")
        stamp.touch()
    return python


def main(arguments: "list[str]") -> int:
    if arguments[:1] != ["test"]:
        return subprocess.call([environment(HOME, "--editable", "."), "-m", "tokbench", *arguments])
    python = environment(HOME, "--editable", ".[test]")
    # What we write must also open in tokenizers 1.x, which can't share an environment with 0.23.
    other = {"TOKENIZERS_1_PYTHON": environment(HOME / "tokenizers-1", "tokenizers>=1,<2")}
    pytest = [python, "-m", "pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
    return subprocess.call([*pytest, *arguments[1:]], cwd=ROOT, env=os.environ | other)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this script is what meets an old Python)
        sys.exit("tokbench needs Python 3.11 or newer.")
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
