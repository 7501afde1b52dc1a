# 50 billion tokens of Python and English, split by source family into Megatron shards.
# It reads hundreds of GB from the Hub, so run `corpus plan` on it first.
name: code_mix
output: build/code_mix
seed: 20260914
partitions: 32
sources:
  - name: english
    # The published corpus took 56 of these shards, and does not say which.
    files: hf://datasets/HuggingFaceFW/fineweb-edu@87f0914/sample/100BT/00[0-5]_*.parquet
    group: {host: url}
    terms: See the FineWeb-Edu data set card.
  - name: l2
    files: hf://datasets/openbmb/UltraData-Code@85182d8/data/UltraData-Code-L2/py/*.parquet
    text: content
    group: {field: repo_name}
    terms: See the UltraData-Code data set card.
  - name: l3
    files: hf://datasets/openbmb/UltraData-Code@85182d8/data/UltraData-Code-L3/py/*.parquet
    text: content
    solution: solution            # two exercises with one solution are duplicates
    group: {digest: raw_content}  # exercises made from one file stay together...
    derived_from: raw_content     # ...and with that file
    terms: See the UltraData-Code data set card.
screen:
  - files: hf://datasets/openai/openai_humaneval/openai_humaneval/*.parquet
    fields: [prompt, canonical_solution]
dedup:
  exact: true
  near: {shingle: 5, hashes: 64, bands: 16, threshold: 0.8}
tokenizer: {train: bpe, vocab_size: 32768, reserved: 64}
budget: {tokens: 50e9, sample: [english]}  # all of the code, and English for the rest
split: {seed: 20260916, validation: 200e6, test: 50e6, validation_small: 5e6}
outputs:
  - {format: megatron, shards: 32}
