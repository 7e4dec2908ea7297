"""Downloads the open corpora and GloVe into a data folder, and says how to supply the licensed corpora.

    python -m tools.data.download DATA [--only=snips,vectors]

downloads.tsv has each file's address and SHA-256. A file appears only once it has matched its checksum, and one that is
there already is never replaced. GloVe is a download of 860 MB.
"""

import argparse
import csv
import sys
import tempfile
import zipfile
from pathlib import Path

import pooch

_LIST = Path(__file__).with_name("downloads.tsv")
_TIMEOUT = 60  # Seconds without an answer.
_SPLITS = "train, dev and test, each a folder or a file with any suffix, in a format that tfner reads"
_SUPPLIED = {
    "conll2003": f"CoNLL-2003, whose Reuters text NIST licenses: {_SPLITS}. Huang et al.'s few_shot_5_N may join them",
    "ontonotes": f"OntoNotes 5 from the Linguistic Data Consortium (LDC2013T19): {_SPLITS}",
    "i2b2": f"i2b2 2014 de-identification from the n2c2 portal, under its data use agreement: {_SPLITS}",
    "multiwoz": "MultiWOZ 2.2, which is open: the folders train, dev and test from its authors' repository",
    "pretrain": "corpora to pre-train on, a file or folder each: WiFiNE in the paper, or Few-NERD and MultiCoNER 2",
}


def download(url: str, sha256: str, path: Path) -> None:
    """Downloads a file unless it is there. pooch alone would replace an existing file that has another checksum."""
    if not path.exists():
        pooch.retrieve(
            url, f"sha256:{sha256}", path.name, path.parent, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT)
        )
        path.chmod(path.parent.stat().st_mode & 0o666)  # pooch leaves it readable by its owner alone.
    elif pooch.file_hash(path) != sha256:
        raise ValueError("a file with another checksum is there. Move it away to get the published one")


def unpack(archive: Path, members: list[str]) -> None:
    """Extracts the missing members beside the archive. Unlike with `pooch.Unzip`, each appears whole or not at all."""
    for member in members:
        target = archive.with_name(member)
        if not target.exists():
            with zipfile.ZipFile(archive) as files, tempfile.TemporaryDirectory(dir=archive.parent) as folder:
                Path(files.extract(member, folder)).rename(target)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", help="folders, with commas between them; default: all")
    parser.add_argument("--list", type=Path, default=_LIST, help="another list of files, such as one for a mirror")
    flags = parser.parse_args(arguments)
    rows = list(csv.DictReader(flags.list.read_text(encoding="utf-8").splitlines(), delimiter="\t", restval=""))
    folders = {row["file"].split("/")[0] for row in rows}
    wanted = set(flags.only.split(",")) if flags.only else folders | _SUPPLIED.keys()
    if unknown := wanted - folders - _SUPPLIED.keys():
        parser.error(f"--only has {', '.join(sorted(unknown))}; choose from {', '.join(sorted(folders))}")
    failures = 0
    for row in (row for row in rows if row["file"].split("/")[0] in wanted):
        path = flags.data / row["file"]
        try:
            download(row["url"], row["sha256"], path)
            unpack(path, row["members"].split())
        except (OSError, ValueError) as error:
            print(f"{path}: {str(error).rstrip('.')}.", file=sys.stderr)
            failures += 1
    for name, advice in _SUPPLIED.items():
        if name in wanted and not (flags.data / name).exists():
            print(f"To supply in {flags.data / name}: {advice}.")
    if failures:
        sys.exit(f"Files that failed: {failures}. The same command tries them again, and keeps the others.")


if __name__ == "__main__":
    main(sys.argv[1:])
