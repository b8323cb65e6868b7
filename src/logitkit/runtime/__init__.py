"""The process: its threads, signals, forks, limits and terminal."""
