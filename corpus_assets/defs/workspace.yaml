load_from:
  - python_module:
      module_name: corpus_assets.definitions
      location_name: corpus
