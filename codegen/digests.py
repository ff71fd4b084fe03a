"""The checksums in a folder's manifest."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|/\*.*?\*/|//[^\n]*', re.DOTALL)
_VHDL_STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|/\*.*?\*/|--[^\n]*', re.DOTALL)
_INVITED = re.compile(r"#\s*define\s+\w+_(?:PORTABLE_ONLY|MAX_DELAY)\b.*")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def without_comments(source: str, file: str = "") -> str:
    """For C, C++ and Verilog, or for VHDL if the `file` is named so."""
    pattern = _VHDL_STRING_OR_COMMENT if file.endswith(".vhd") else _STRING_OR_COMMENT
    return pattern.sub(lambda found: found[1] or " ", source)


def code_digest(source: bytes, file: str) -> str:
    """The same whatever the comments and spacing, and however NAME_PORTABLE_ONLY and NAME_MAX_DELAY are defined."""
    code = _INVITED.sub("", without_comments(source.decode("utf-8-sig", "replace"), file))
    return digest(" ".join(re.findall(r"\w+|\S", code)).encode())


def settings_digest(settings: Mapping[str, Any]) -> str:
    return digest(json.dumps(settings, sort_keys=True).encode())
