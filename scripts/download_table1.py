"""Download the seven formulas of the paper's Table 1 to where configs/table1.yaml expects them.

They are part of the UniGen benchmark set (Meel et al., Zenodo record 3793090), as shipped with QuickSampler.
"""

import argparse
import hashlib
import http.client
import sys
import urllib.request
from pathlib import Path

from samplercheck.core.errors import InputError
from samplercheck.core.files import write_output

COMMIT = "f9a3e0996710303fe0d9fc2b2e795a0557c18f0b"
SOURCE = f"https://raw.githubusercontent.com/RafaelTupynamba/quicksampler/{COMMIT}/Benchmarks"
SHA256 = {
    "V3/s1196a_3_2.cnf": "ed4bd655576e9cfd00d4e8ef6d9eed5a9cf496350701a8c689a36bbe674e49f4",
    "53.sk_4_32.cnf": "395e36ac4cbae6632e2955489b8ec38a7c99e125b5a534b92803031ca3adb33c",
    "V3/s1238a_3_2.cnf": "2f27450dce026795109a9bc08e01cd4f3afb3becbbdab82f95d11a7084629144",
    "27.sk_3_32.cnf": "d0a03385fad63403ed8e72d6c874aa1ab89e54bdf6f474ab9c5251f143e49f63",
    "V7/s1196a_7_4.cnf": "ca94404ca5ba3501cf6178f0732c8183d1774444557f629d1305309f93293a8a",
    "V15/s420_15_7.cnf": "db286d284a3d0e547d0b21973eea7fa19255d30d59d7a256fd5e4f00432fb366",
    "111.sk_2_36.cnf": "80d322f5e6f9b61c9317dce875cf50dc99057f03d1243e80c7328255db384ab8",
}
MAX_BYTES = 2**22
FORMULA_DIRECTORY = Path(__file__).parent.parent / "benchmarks" / "formulas"


def download_file(url: str, sha256: str, target: Path) -> str:
    """Save `url` as `target`, and return a status message. Raises InputError if the content does not match `sha256`."""
    if target.exists():
        if hashlib.sha256(target.read_bytes()).hexdigest() != sha256:
            raise InputError("the file exists and has a different SHA-256; move or delete it")
        return "already here"
    with urllib.request.urlopen(url, timeout=60) as response:
        content = response.read(MAX_BYTES)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(f"{url} has the wrong SHA-256, so it was not saved")
    target.parent.mkdir(parents=True, exist_ok=True)
    write_output(target, content)
    return "downloaded"


def download_files(source: str, files: list[tuple[str, str, Path]]) -> int:
    """Download each (path under `source`, SHA-256, target), print its status, and return the exit code."""
    has_failure = False
    for path, sha256, target in files:
        url = f"{source.rstrip('/')}/{path}"
        try:
            print(f"{target}: {download_file(url, sha256, target)}")
        except (InputError, OSError, ValueError, http.client.HTTPException) as error:
            print(f"Error: {target}: {error}", file=sys.stderr)
            has_failure = True
    return InputError.exit_code if has_failure else 0


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=FORMULA_DIRECTORY)
    parser.add_argument("--source", default=SOURCE, metavar="URL", help="a mirror of the Benchmarks directory")
    options = parser.parse_args(arguments)
    files = [(path, sha256, options.out / Path(path).name) for path, sha256 in SHA256.items()]
    return download_files(options.source, files)


if __name__ == "__main__":
    sys.exit(main())
