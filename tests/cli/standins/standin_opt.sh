#!/bin/sh
# A stand-in opt tool, called as `FILE -o TARGET ...`. It prints a program as it is.
exec cat "$1" >"$3"
