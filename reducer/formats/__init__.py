"""Files to programs and back: generic MLIR, HLO text and HLO protos."""
