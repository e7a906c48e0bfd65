site_name: riata
nav:
  - index.md
  - guide.md
  - models.md
  - choosing.md
  - scikit-learn.md
  - glmnet.md
  - large-data.md
  - embedding.md
  - reference.md
  - algorithms.md
  - architecture.md
  - performance.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            show_root_heading: true
            show_source: false
            show_bases: false
