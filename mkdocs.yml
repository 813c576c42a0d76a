site_name: icpath
theme: readthedocs
hooks: [docs/command_reference.py]
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            force_inspection: true
            heading_level: 3
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            filters: ["!^_", "!^set_.*_request$"]
nav:
  - Getting started: index.md
  - Guides:
      - A scorecard: guides/scorecard.md
      - A tariff: guides/tariff.md
      - A clinical score: guides/clinical.md
      - The optimizer: guides/optimizer.md
  - Reference:
      - Tables: reference/tables.md
      - Fitting: reference/fitting.md
      - Edits: reference/edits.md
      - Workbench: reference/workbench.md
      - Validation: reference/validation.md
      - Alternatives: reference/alternatives.md
      - Export: reference/export.md
      - Import: reference/import.md
      - Model file: reference/file-format.md
      - Commands: reference/commands.md
      - Python: reference/api.md
  - About icpath:
      - Accuracy: accuracy.md
      - Performance: performance.md
      - Limits: limits.md
      - The method: method.md
      - Architecture: architecture.md
      - Contributing: contributing.md
