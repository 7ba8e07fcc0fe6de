import runpy
from pathlib import Path


def test_the_settings_page_is_current():
    maker = runpy.run_path(Path(__file__).resolve().parents[2] / "docs" / "make_settings.py")
    assert maker["PAGE"].read_text() == maker["page"](), "Run: python docs/make_settings.py"
