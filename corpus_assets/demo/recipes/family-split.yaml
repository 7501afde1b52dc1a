# Three related sources, deduplicated and split by family into Megatron shards.
name: demo
output: build/demo
seed: 1
partitions: 4
sources:
  - name: english              # descriptions of installed packages, and Python's own help topics
    files: data/english/*.parquet
    group: {field: project}
  - name: code                 # installed Python files
    files: data/code/*.parquet
    text: content
    group: {field: package}
  - name: functions            # documented functions as exercises, each with the file that it came from
    files: data/functions/*.parquet
    text: content
    solution: solution
    group: {digest: raw_content}
    derived_from: raw_content
dedup: {exact: true, near: true}
tokenizer: {train: bpe, vocab_size: 8192, reserved: 64}
split: {validation: 200_000, test: 100_000, validation_small: 40_000}
outputs:
  - {format: megatron, shards: 8}
