"""Regenerate data/calibrations/tuning.json: `python -m scripts.tuning_calibration`."""

import perfkit
from perfkit.core.shipped import shipped_file

if __name__ == "__main__":
    calibration = perfkit.fit_tuning()
    perfkit.save_calibration(calibration, shipped_file("calibrations/tuning.json"))
    print(calibration)
