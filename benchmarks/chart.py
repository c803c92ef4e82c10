"""The bar chart of docs/performance.md."""

from html import escape

from .targets import Readings, middle
from .workloads import CONTENDERS, WORKLOADS

_SHOWN = ("shop", "reconnect", "project", "built-in", "links")
_COLOURS = {"crawlfleet": "#0072b2", "fast": "#56b4e9", "scrapy-redis": "#d55e00"}
_GREY = "#999999"
_LEFT, _LONGEST, _WIDTH, _ROW = 210, 370, 720, 18


def svg(readings: Readings) -> str:
    groups = {
        workload: {name: middle(own, "cpu") for name, own in readings[workload].items()}
        for workload in _SHOWN
    }
    scale = _LONGEST / max(cpu for bars in groups.values() for cpu in bars.values())
    parts, top = [], 40
    for workload, bars in groups.items():
        title = escape(WORKLOADS[workload].title)
        parts.append(f'<text x="{_LEFT - 10}" y="{top + 12}" text-anchor="end">{title}</text>')
        for name, cpu in bars.items():
            length, colour = round(cpu * scale), _COLOURS.get(name, _GREY)
            label = f"{cpu:.1f} {escape(CONTENDERS[name].title)}"
            parts.append(f'<rect x="{_LEFT}" y="{top}" width="{length}" height="15" fill="{colour}"/>')
            parts.append(f'<text x="{_LEFT + length + 6}" y="{top + 12}">{label}</text>')
            top += _ROW
        top += _ROW
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {top}"',
            '  style="font: 12px sans-serif">',
            f'<rect width="{_WIDTH}" height="{top}" fill="white"/>',
            f'<text x="{_LEFT}" y="24" font-weight="bold">Milliseconds of CPU a page</text>',
            *parts,
            "</svg>\n",
        ]
    )
