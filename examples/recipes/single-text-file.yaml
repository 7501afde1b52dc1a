# One large text file, cleaned, deduplicated and written as flat tokens with a gzipped copy for uploading.
name: chat
output: build/chat
seed: 1
memory: 4GB  # sizes the workers and their batches for a laptop
sources:
  - {name: chat, files: dataset.txt, separator: line}  # or blank_line, file, or any literal string
clean: {repair: true, normalize: NFC, control_chars: true, keyboard_mash: true, min_chars: 20}
dedup: {exact: true}
tokenizer: {train: bpe, vocab_size: 32000}
outputs:
  - {format: flat, dtype: int32, gzip: true}  # nanoGPT reads uint16
