"""The output folder: result.json, the report, the repro script and the zip."""
