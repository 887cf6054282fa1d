"""A worker as a process: its supervisor, its forks, its cores, its memory and the files that it opens."""
