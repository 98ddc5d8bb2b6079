"""A Dask cluster whose machines share no file system, for a corpus and for one reduction."""
