"""Configures lit. Run it as build/bin/lit, which supplies the parameters."""
# ruff: noqa: F821

import os
from pathlib import Path

import lit.formats

build, llvm_tools = Path(lit_config.params["build"]), Path(lit_config.params["llvm_tools"])
tests = Path(__file__).resolve().parent
root = tests.parent.parent

config.name = "tilec"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".tile", ".test", ".ttir"]
config.excludes = ["Inputs"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test" / "lit")

# conda-forge keeps FileCheck and its kin in libexec.
folders = [build / "bin", llvm_tools, llvm_tools.parent / "libexec" / "llvm", config.environment["PATH"]]
folders.append(root / ".deps" / "cuda" / "bin")  # for copies of tilec that are outside the checkout
config.environment["PATH"] = os.pathsep.join(map(str, folders))
config.environment["TILEC_VERIFY"] = "1"
config.environment["TILEC_CACHE_LIMIT"] = "0"
config.substitutions += [("%python", lit_config.params["python"]), ("%root", str(root)), ("%build", str(build))]
config.substitutions += [("%cmake", lit_config.params["cmake"]), ("%cxx", lit_config.params["cxx"])]
if lit_config.params["sanitized"] == "ON":
    config.available_features.add("sanitized")
    config.environment["SANITIZED"] = "1"
