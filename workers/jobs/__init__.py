"""One function for each kind of job: load, call the engine, record."""
