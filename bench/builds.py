"""`jurat generate` against a scripted model that takes a second for each call."""

import json
import tempfile
import time

from tests.support.builder import Script
from tests.support.processes import Site
from tests.support.provider import Provider

KINDS = ("state the window", "name the days, by code", "be polite")


def main():
    for count in (5, 50, 500):
        with tempfile.TemporaryDirectory() as folder, Site(folder) as site, Provider() as provider:
            script = Script(provider)
            script.delay = 1
            lines = [f"- In case {number}, {KINDS[number % 3]}.\n" for number in range(count)]
            for name, first in (("build", lines[0]), ("one reworded", lines[0].replace("state", "give"))):
                (site.folder / "requirements.md").write_text("".join([first, *lines[1:]]))
                script.asked.clear()
                began = time.perf_counter()
                site.jurat("generate", "--adapter", "mock", "--judge", json.dumps(script.model))
                taken, calls = time.perf_counter() - began, len(script.asked)
                print(f"{count:4} requirements, {name:13}{taken:6.1f} s{calls:6} calls{calls / taken:6.1f} a second")


if __name__ == "__main__":
    main()
