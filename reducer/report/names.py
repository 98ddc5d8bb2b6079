"""The names of the bundle's own files."""

REPORT, OUTPUT, SCRIPT, SETTINGS = "report.md", "error.txt", "repro.sh", "repro.json"
ZIP = "repro.zip"
