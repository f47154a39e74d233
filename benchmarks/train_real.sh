#!/bin/sh
# Trains FCOS on the real H&E fields beside the checkout, and prints its AP on the fields that it has not seen.
# Usage: benchmarks/train_real.sh MODEL.safetensors [further options of `mitostudy train`]
set -eu
out=${1:?Name the file for the model.}
shift
root=$(cd "$(dirname "$0")/.." && pwd)
fields=$root/../shared/data/mitoses
PATH=$root/.venv/bin:$PATH
exec mitostudy train "$fields/cases.csv" --marks "$fields/marks.csv" --arch fcos-resnet18 --recipe cpu --out "$out" "$@"
