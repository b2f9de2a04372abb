"""Plots the latencies that bench_sharing wrote: plot.py IN.csv OUT.svg"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter

latencies = defaultdict(list)
for case, microseconds in csv.reader(Path(sys.argv[1]).read_text().splitlines()):
    latencies[case].append(float(microseconds) / 1000)

plt.rcParams["svg.fonttype"] = "none"
figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
for case, values in latencies.items():
    axes.ecdf(values, label=case, linewidth=2.5 if case == "npud" else 1.3)
axes.set_xscale("log")
axes.set_xticks([3, 5, 10, 20, 30, 50, 100])
axes.set_xlim(0.8 * min(map(min, latencies.values())), 1.2 * max(map(max, latencies.values())))
axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
axes.yaxis.set_major_formatter(PercentFormatter(1))
axes.set(xlabel="latency as the caller sees it (ms)", ylabel="jobs finished by then")
axes.set_title("MobileNetV2 at 30 Hz while ResNet-50 saturates the device")
axes.grid(alpha=0.3)
figure.legend(loc="outside lower center", ncols=3, frameon=False)
figure.savefig(sys.argv[2], metadata={"Date": None, "Creator": None})
print("Plotted in", sys.argv[2])
