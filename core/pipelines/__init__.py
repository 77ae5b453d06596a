"""One file for each job. Job objects stop here: the code below takes plain values."""
