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
  - choosing.md
  - migrating.md
  - How to:
      - how-to/paper-tables.md
      - how-to/trial.md
      - how-to/national-survey.md
      - how-to/ordinal-survey.md
      - how-to/prediction-study.md
      - how-to/churn-to-sql.md
      - how-to/loan-scorecard.md
  - Fitting:
      - command-line.md
      - formulas.md
      - estimators.md
      - files.md
      - missing-data.md
      - large-data.md
  - Kinds of model:
      - flexible-models.md
      - penalties.md
      - smooth-terms.md
      - mixed-models.md
      - surveys.md
      - choices.md
      - scorecards.md
      - large-factors.md
  - Reading a model:
      - answers.md
      - inference.md
      - subgroups.md
      - tables.md
      - evaluation.md
  - Using a model:
      - deployment.md
      - monitoring.md
  - Reference:
      - api.md
      - methods.md
      - limits.md
      - model-format.md
      - benchmarks.md
      - architecture.md
