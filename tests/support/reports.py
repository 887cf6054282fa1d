"""Made-up runs of many cases and awkward names, and ways to read a report."""

import html
import io
import re
import subprocess
from itertools import combinations

from made_up import Side, census, describe, probe, write_run
from pypdf import PdfReader

from fairstep.records.model import Manifest

AWKWARD = [
    "baseline-with-a-very-long-name-that-someone-pasted-from-their-experiment-tracker-2026-01-01",
    "混合精度训练的第二个实验配置",
    "التدريب بدقة مختلطة",
    "обучение-для-смешанной-точности",
    "W" * 60,
    "<script>alert(1)</script>",
    "{{7*7}} $\\frac$ [/red] | `x`",
    "=1+1",
]
CRIPPLED = probe(gflops=99, working=1)


def write_cases(folder, cases, host="laptop", rounds=4, **manifest):
    """Each case is a workload, its params and its sides."""
    written = []
    for workload, params, sides in cases:
        given = {"workload": workload, "params": params, "digest": f"{workload}{params}", "rounds": rounds}
        run = write_run(folder, *sides, host=host, **given)
        written += Manifest.model_validate_json((run / "manifest.json").read_bytes()).cases
    describe(run, written, host, **manifest)
    return run


def sides_named(names, scale=1.0):
    usual = {"census": census(), "ready": {"epoch_items": 3e7}}
    return [Side(name, scale * (20 - index), **usual) for index, name in enumerate(names)]


def pdf_pages(pdf):
    return [" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(pdf)).pages]


def misplaced_words(pdf):
    """Those beyond the side margins, and pairs that overlap by more than their fonts' spare height."""
    boxes = subprocess.run(["pdftotext", "-bbox", pdf, "-"], capture_output=True, check=True).stdout.decode()
    found = []
    for number, page in enumerate(boxes.split("<page ")[1:], 1):
        matches = re.findall(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">(.*?)<', page)
        words = [(*map(float, corners), text) for *corners, text in matches]
        found += [(number, text) for left, _, right, _, text in words if left < 50 or right > 545.5]
        for a, b in combinations(words, 2):
            if min(a[2], b[2]) - max(a[0], b[0]) > 1 and min(a[3], b[3]) - max(a[1], b[1]) > 3:
                found.append((number, a[4], b[4]))
    return found


def visible(page):
    bare = re.sub(r"<style>.*?</style>|<script>.*?</script>|<[^>]+>", " ", page, flags=re.S)
    return " ".join(html.unescape(bare).split())


def first_page(page):
    return visible(page.partition("<!--/front-->")[0])
