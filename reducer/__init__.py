"""An automatic test-case reducer for ML compiler bugs."""
