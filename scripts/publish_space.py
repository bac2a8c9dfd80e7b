"""Uploads hub_space/, with the example and a wheel of the package, as OWNER/cascabel-metric."""

import argparse
import hashlib
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

ROOT = Path(__file__).resolve().parents[1]
NAME = "cascabel-metric"
"""evaluate fetches the script that is named as the Space is."""
_FILLED_IN = ("README.md", "requirements.txt", f"{NAME}.py")


def stage(folder: Path, owner: str, endpoint: str) -> None:
    """Lays out the Space's repository."""
    hidden = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(ROOT / "hub_space", folder, ignore=hidden, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=hidden)
    shutil.copy(ROOT / "LICENSE", folder)
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder.resolve()]
    subprocess.run(build, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
    (wheel,) = folder.glob("*.whl")
    # A URL, since a Space installs its requirements before its files are there. The hash makes
    # it install again when the wheel changes and the version does not.
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    url = f"{endpoint}/spaces/{owner}/{NAME}/resolve/main/{wheel.name}"
    for path in (folder / name for name in _FILLED_IN):
        address = f"{url}#sha256={digest}" if path.name == "requirements.txt" else url
        text = path.read_text("utf-8").replace("OWNER", owner).replace("WHEEL_URL", address)
        path.write_text(text, "utf-8")


def upload(folder: Path, repository: str, api: HfApi) -> None:
    api.create_repo(repository, repo_type="space", space_sdk="gradio", exist_ok=True)
    api.upload_folder(
        repo_id=repository,
        repo_type="space",
        folder_path=folder,
        delete_patterns="*.whl",
        commit_message="Publish the Space and the metric",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("owner", help="your user or organisation on the Hub")
    parser.add_argument("--dry-run", action="store_true", help="list the files, and send nothing")
    parser.add_argument("--stage", type=Path, metavar="FOLDER", help="keep them in a new folder")
    flags = parser.parse_args()
    if not re.fullmatch(r"\w[\w.-]*", flags.owner):
        parser.error(f"{flags.owner!r} is not an owner. Give the name alone, without /{NAME}.")
    if flags.stage and flags.stage.exists():
        parser.error(f"{flags.stage} exists. Give --stage a new folder.")
    api, repository = HfApi(), f"{flags.owner}/{NAME}"
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        stage(folder, flags.owner, api.endpoint)
        if flags.stage:
            shutil.copytree(folder, flags.stage)
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            print(f"{path.stat().st_size:>9,}  {path.relative_to(folder)}")
        if not flags.dry_run:
            try:
                upload(folder, repository, api)
            except HfHubHTTPError as error:
                sys.exit(f"{error}\nIf you are not logged in, run: hf auth login")
    verb = "Would publish" if flags.dry_run else "Published"
    print(f"{verb} {api.endpoint}/spaces/{repository}")


if __name__ == "__main__":
    main()
