#!/usr/bin/env bash
# Trains both shipped networks from their version 1 files.
#
#     scripts/rebuild_weights.sh DATA_FOLDER [RECIPE [STEPS]]
set -euo pipefail
root=$(dirname "$0")/..

for model in cssfenet frlgn; do
    hsisr train --data "$1"/* --model $model --config "${2:-$root/weights/recipe.toml}" \
        --weights "$root/tests/stored/v1/${model}_x4.safetensors" --steps "${3:-28000}" \
        --seed 1 --out runs/$model
    cp runs/$model/weights.safetensors "$root/weights/$model.safetensors"
done
