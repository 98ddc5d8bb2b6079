"""The one door to the compiler: files, limits, the pool and the journal."""
