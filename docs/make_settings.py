"""Writes settings.md from the settings structs. Run it after changing one."""

import pkgutil
from pathlib import Path

from tickwise.cli.options import ALL_SETTINGS, Setting, settings_of, shown_default

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

<!-- Written by `python docs/make_settings.py`. -->

A setting such as `dividend_yield` can be given in three ways. The first that is found wins:

1. the flag `--dividend-yield 0.01`;
2. the variable `TICKWISE_DIVIDEND_YIELD=0.01`;
3. `dividend_yield = 0.01` in the TOML or JSON file named by `--config` or `TICKWISE_CONFIG`.

One file can serve every command. A name that no command knows is an error.

As text, a list is `a,b`, a table is `name=value,name=value`, and either may be JSON. `null` clears
an optional value. A switch is `--greeks` or `--no-greeks`, and elsewhere `true` or `false`.

`tickwise set` changes the learner's and the pricer's settings while they run: see
[production.md](production.md#changing-settings). `tickwise COMMAND --help` lists what a command
takes.
"""


def row(setting: Setting) -> str:
    default = shown_default(setting)
    choices = ", ".join(f"`{choice}`" for choice in setting.choices)
    meaning = setting.description + (f" One of {choices}." if choices else "")
    cells = [f"`{setting.name}`", f"`{default}`" if default else "", meaning]
    return "| " + " | ".join(cell.replace("|", r"\|").replace("*", r"\*") for cell in cells) + " |"


def page() -> str:
    lines = [INTRODUCTION]
    for struct in map(pkgutil.resolve_name, ALL_SETTINGS):
        lines += [f"## {struct.__name__.removesuffix('Settings')}", ""]
        lines += ["| Setting | Default | Meaning |", "|---|---|---|"]
        lines += [*map(row, settings_of(struct).values()), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
