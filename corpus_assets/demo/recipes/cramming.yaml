# Filtered text, a WordPiece tokenizer, and packed rows in a curriculum.
name: demo_cramming
output: build/demo_cramming
seed: 1
partitions: 2
sources:
  - {name: english, files: data/english/*.parquet}
  - {name: functions, files: data/functions/*.parquet, text: content, max_documents: 500}
clean:
  trash: {cutoff: 0.35}        # counted with a tokenizer that is trained from this recipe
dedup:
  substring: {min_bytes: 75}
tokenizer:
  train: wordpiece
  vocab_size: 4096
  normalizer: {force_lowercase: true, strip_accents: true, force_english_keyboard: true}
outputs:
  - format: parquet
    dtype: int32
    pack: {length: 128, order: sentence-length-curriculum}
