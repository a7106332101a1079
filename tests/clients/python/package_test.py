"""The package as users get it. Debian's packages stand in for what pip would download."""

import os
import shutil
import subprocess
import sys
import unittest

from servers import ROOT
from support import LibraryCase

PROGRAM = """
import importlib.resources, os, sys
import hotkvd, limits
assert hotkvd.__file__.startswith(os.environ["PYTHONPATH"]), hotkvd.__file__
assert importlib.resources.files(hotkvd).joinpath("py.typed").is_file()
storage = limits.storage.storage_from_string(os.environ["HOTKV_URL"])
limits.strategies.MovingWindowRateLimiter(storage).hit(limits.parse("9/day"), "ann")
print(hotkvd.Client().check("9/day", "ann").remaining)
"""


class Package(LibraryCase):
    def run_in(self, folder, *command):
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": ""})
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)

    def checkout(self):
        """A repository with only the package, since a build leaves files in its source."""
        root = self.folder()
        shutil.copytree(ROOT / "tools/clients/python", root / "tools/clients/python")
        shutil.copy(ROOT / ".gitignore", root)
        return root

    def assert_works(self, requirement):
        project = self.folder()
        self.run_in(project, sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation",
                    "--no-cache-dir", "--target", project, requirement)
        self.assertEqual(self.play(PROGRAM, PYTHONPATH=str(project)), "7\n")

    def test_the_wheel_that_is_built_from_the_source_archive(self):
        source = self.checkout() / "tools/clients/python"
        self.run_in(source, sys.executable, "-m", "build", "--no-isolation")
        [wheel] = source.glob("dist/hotkvd-*-py3-none-any.whl")
        self.assert_works(wheel)

    def test_the_folder_of_a_git_repository(self):
        root = self.checkout()
        for words in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
            self.run_in(root, "git", *words.split())
        self.assert_works(f"git+file://{root}#subdirectory=tools/clients/python")


if __name__ == "__main__":
    unittest.main()
