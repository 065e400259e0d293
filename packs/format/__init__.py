"""The `.rlpack` format: its source folder, archive, signatures and test cases."""

from pathlib import Path

ABOUT = "pack.yaml"
SUFFIXES = (".yaml", ".yml", ".json")
SHIPPED_FOLDER = Path(__file__).with_name("shipped")
SHIPPED = {"rubric/http-api": SHIPPED_FOLDER / "http-api"}
