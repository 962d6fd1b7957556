"""A tested curve in matplotlib, as an image or in MNE's HTML report. Usage: figure.py RESULT OUTPUT"""

import sys

import matplotlib.pyplot as plt
import xarray as xr

if __name__ == "__main__":
    source, target = sys.argv[1:]
    result = xr.load_dataset(source, engine="h5netcdf")
    times, mean, sem = result["time"], result["mean"][0], result["sem"][0]
    figure, axes = plt.subplots(layout="constrained")
    axes.plot(times, mean)
    axes.fill_between(times, mean - sem, mean + sem, alpha=0.3)
    axes.fill_between(times, 0, 0.02, where=result["p_value"] <= 0.05, transform=axes.get_xaxis_transform())
    axes.set(xlabel="Time (s)", ylabel="AUC")
    if target.endswith(".html"):
        import mne

        report = mne.Report()
        report.add_figure(figure, "Decoding")
        report.save(target, open_browser=False, overwrite=True)
    else:
        figure.savefig(target, dpi=200)
