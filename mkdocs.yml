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
  - The method: method.md
  - Constraints: reference/fitting.md
  - How to:
      - Build a scorecard: guides/scorecard.md
      - Make points, and present them: how-to/points.md
      - Edit a model: reference/edits.md
      - Edit in the browser: reference/workbench.md
      - From an incumbent to a challenger: how-to/challenger.md
      - Fit a tariff: guides/tariff.md
      - Fit slopes: how-to/slopes.md
      - Choose a loss, weights or classes: how-to/regression.md
      - Explain and review: how-to/explain.md
      - Review a tariff: how-to/tariff-review.md
      - Validate a clinical score: guides/clinical.md
      - Predict the time to an event: how-to/survival.md
      - Monitor and recalibrate: how-to/monitor.md
      - Export: reference/export.md
      - Import a table of points: reference/import.md
      - Read files and frames: reference/tables.md
      - Fit beyond memory: how-to/large.md
      - Fit a linear model: guides/optimizer.md
      - Write a constraint: how-to/own-constraint.md
      - Move from another library: how-to/moving.md
  - Reference:
      - Commands: reference/commands.md
      - Python: reference/api.md
      - Validation: reference/validation.md
      - Model file: reference/file-format.md
  - Accuracy: accuracy.md
  - Performance: performance.md
  - Limits: limits.md
  - Architecture: architecture.md
  - Contributing: contributing.md
