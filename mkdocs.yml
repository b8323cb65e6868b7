site_name: logitkit
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
nav:
  - index.md
  - tutorial.md
  - migrating.md
  - How to:
      - how-to/paper-tables.md
      - how-to/churn-to-sql.md
      - how-to/ordinal-survey.md
  - Using it:
      - formulas.md
      - estimators.md
      - command-line.md
      - files.md
      - inference.md
      - mixed-models.md
      - smooth-terms.md
      - penalties.md
      - evaluation.md
      - deployment.md
      - large-data.md
  - Reference:
      - api.md
      - methods.md
      - limits.md
      - model-format.md
      - benchmarks.md
      - architecture.md
