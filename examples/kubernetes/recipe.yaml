# English text from a crawl's WARC files, with everything in an object store.
name: crawl
output: s3://my-bucket/crawl
memory: 4GB  # for each worker
sources:
  - name: crawl
    files: s3://my-bucket/warc/*.warc.gz
    group: {host: url}
    steps:
      - html
      - language: {keep: [en]}
      - gopher_quality
dedup: {exact: true, near: true}
tokenizer: {train: bpe, vocab_size: 32768}
split: {validation: 10e6, test: 10e6}
outputs:
  - {format: megatron, shards: 256}
