# Debian's handbook in nine languages, balanced by `alpha`. docs/mixing.md says how to get the pages.
name: handbook
partitions: 4
sources:
  - name: handbook
    files: [html/ar-MA/*.html, html/de-DE/*.html, html/en-US/*.html, html/es-ES/*.html, html/fr-FR/*.html,
            html/id-ID/*.html, html/pt-BR/*.html, html/ru-RU/*.html, html/zh-CN/*.html]
    steps:
      - html
      - language: {keep: [ar, de, en, es, fr, id, pt, ru, zh]}   # adds the column `language`
      - gopher_repetition: {thresholds: fineweb2}
dedup: {exact: true, near: true}                                 # untranslated pages are copies of the English ones
tokenizer: {train: bpe, vocab_size: 16384, keep_marks: true}
budget: {tokens: 3e6, by: language, alpha: 0.3, max_repeat: 4}
split: {validation: 50_000}
outputs:
  - {format: megatron}
