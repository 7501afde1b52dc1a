# FineWeb's method: a raw crawl to filtered, deduplicated English. It needs the extra `web`.
name: fineweb
output: build/fineweb
seed: 1
partitions: 8
sources:
  - name: crawl
    files: crawl/*.warc.gz
    group: {host: url}
    keep: [url, date]
    steps:
      - url_blocklist:
          words: [porn, porno, xxx, hentai]
          # domains: blocklist/domains  # a file of lines, such as the UT1 adult list that FineWeb used
      - html                            # `html: precise` also asks trafilatura, FineWeb's extractor, and is much slower
      - language: {keep: [en], min_score: 0.65}
      - gopher_repetition
      - gopher_quality
      - c4_quality: {terminal_punctuation: false}
      - fineweb_quality
      - pii
dedup:
  exact: true
  near: {threshold: 0.75}
tokenizer: {load: openai-community/gpt2}  # or {train: bpe, vocab_size: 32768}
# split: {validation: 10e6, test: 10e6}   # tokens, in whole hosts
outputs:
  - {format: documents}  # the text, with url, date and language
  - {format: megatron}
