"""Running a model file: with OpenVINO on the CPU, or with torch on a GPU."""
