#!/usr/bin/env python3
"""Packs editors/vscode, which has no dependencies, into the .vsix that the argument names."""

import json
import sys
import zipfile
from html import escape
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "editors" / "vscode"

MANIFEST = """<?xml version="1.0" encoding="utf-8"?>
<PackageManifest Version="2.0.0" xmlns="http://schemas.microsoft.com/developer/vsx-schema/2011">
  <Metadata>
    <Identity Language="en-US" Id="{name}" Version="{version}" Publisher="{publisher}"/>
    <DisplayName>{displayName}</DisplayName>
    <Description>{description}</Description>
  </Metadata>
  <Installation><InstallationTarget Id="Microsoft.VisualStudio.Code"/></Installation>
  <Assets><Asset Type="Microsoft.VisualStudio.Code.Manifest" Path="extension/package.json" Addressable="true"/></Assets>
</PackageManifest>
"""
CONTENT_TYPES = """<?xml version="1.0" encoding="utf-8"?>
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
  <Default Extension=".js" ContentType="application/javascript"/>
  <Default Extension=".json" ContentType="application/json"/>
  <Default Extension=".vsixmanifest" ContentType="text/xml"/>
</Types>
"""


def main() -> None:
    output = Path(sys.argv[1])
    output.parent.mkdir(parents=True, exist_ok=True)
    package = json.loads((FOLDER / "package.json").read_text())
    fields = {key: escape(value) for key, value in package.items() if isinstance(value, str)}
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("extension.vsixmanifest", MANIFEST.format_map(fields))
        archive.writestr("[Content_Types].xml", CONTENT_TYPES)
        for path in sorted([*FOLDER.glob("*.js"), *FOLDER.glob("*.json")]):
            archive.write(path, f"extension/{path.name}")


if __name__ == "__main__":
    main()
