"""Download BusyBox and axTLS to where configs/ranking.yaml expects them.

BusyBox 1.18.0 is from the feature model benchmark of Sundermann et al., and axTLS from the data sets of Zeyen et al.
"""

import argparse
import sys
from pathlib import Path

from scripts.download_table1 import FORMULA_DIRECTORY, download_files

SOURCE = "https://raw.githubusercontent.com"
FILES = {
    "BusyBox.cnf": (
        "SoftVarE-Group/feature-model-benchmark/cc5abeb2d086012e773bbc1af271eb546ccd29b7"
        "/feature_models/dimacs/systems_software/BusyBox/Kn%C3%BCppel2017-1.18.0.dimacs",
        "41dd3ce2832ea6e96ef672c85ac58f540915fd93fbd3cd36df35431e586f9b92",
    ),
    "axTLS.cnf": (
        "serval-uni-lu/urs_test/f3343b951ddfd23564cc59aa7b21cb4955b978ed/datasets/omega/FMEasy/axTLS.cnf",
        "a0ea81b53b5f9dbbb517291b3091777b790bcb1cab781e76d22d4cf25ef98441",
    ),
}
"""By file name, the path under `SOURCE` and the SHA-256."""


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=FORMULA_DIRECTORY)
    parser.add_argument("--source", default=SOURCE, metavar="URL", help="a mirror with the same paths")
    options = parser.parse_args(arguments)
    return download_files(
        options.source, [(path, sha256, options.out / name) for name, (path, sha256) in FILES.items()]
    )


if __name__ == "__main__":
    sys.exit(main())
