# Two pretokenized data sets, interleaved into Parquet shards.
name: demo_merge
output: build/demo_merge
seed: 1
partitions: 1
sources:
  - {name: code, files: data/tokens/code.parquet, token_ids: input_ids, tokenizer: data/tokens/tokenizer}
  - {name: english, files: data/tokens/english.jsonl, token_ids: input_ids, tokenizer: data/tokens/tokenizer}
outputs:
  - {format: parquet, dtype: uint32, rows_per_shard: 500}
