"""The frame of an HTML page that needs no other file."""

from collections.abc import Sequence
from html import escape

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #111827; max-width: 64rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: anywhere }
h1, h2, h3, p { margin: 0 }
h2 { margin-top: 2rem; padding-top: 1rem; border-top: 1px solid #e5e7eb }
h3 { font-size: 1rem }
p, th, .tile span { color: #4b5563; font-size: .875rem; font-weight: normal }
svg { width: 100%; height: auto }
.tiles { display: flex; flex-wrap: wrap; gap: .75rem; margin: 1rem 0 1.5rem }
.tile { flex: 1 1 10rem; background: #f3f4f6; border-radius: .5rem; padding: .75rem 1rem }
.tile b { display: block; font-size: 1.5rem }
.grid { display: grid; gap: 1.5rem; margin-top: 1.5rem;
        grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)) }
table { width: 100%; border-collapse: collapse; margin-top: .5rem }
th, td { text-align: right; padding: .3rem .5rem; border-bottom: 1px solid #e5e7eb }
.rejected { color: #b91c1c; font-weight: 600 }
"""


def document(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><style>{_STYLE}</style>
<h1>{escape(title)}</h1>
{body}
</html>
"""


def tiles(figures: Sequence[tuple[str, str]]) -> str:
    each = (
        f'<div class="tile"><b>{value}</b><span>{label}</span></div>' for value, label in figures
    )
    return f'<div class="tiles">{"".join(each)}</div>'
