site_name: GCD Explorer
strict: true
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
exclude_docs: scripts/
hooks: [docs/scripts/hooks.py]
plugins: [search, offline]
extra:
  generator: false
  polyfills: [iframe-worker.js]
extra_css: [site.css]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/weather-night, name: Switch to the dark theme }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/weather-sunny, name: Switch to the light theme }
nav:
  - Start here: index.md
  - Walk-throughs:
      - walk-throughs/teacher.md
      - walk-throughs/researcher.md
      - walk-throughs/field.md
  - How to:
      - how-to/sort-a-folder.md
      - how-to/review.md
      - how-to/sort-boxes.md
      - how-to/ignore-sites.md
      - how-to/microscopy.md
      - how-to/add-a-batch.md
      - how-to/publish-counts.md
      - how-to/share-a-model.md
      - how-to/python.md
      - how-to/compare.md
      - how-to/own-method.md
      - how-to/import.md
      - how-to/teach.md
      - how-to/serve.md
  - Explanations:
      - explanation/how-it-works.md
      - explanation/default-method.md
      - explanation/papers.md
      - explanation/review.md
      - explanation/measures.md
      - explanation/results.md
      - explanation/sets.md
      - explanation/questions.md
  - Reference:
      - glossary.md
      - reference/command-line.md
      - reference/python.md
      - reference/settings.md
      - reference/app.md
      - reference/data.md
      - reference/boxes.md
      - reference/exports.md
      - reference/backbones.md
      - reference/run-folder.md
  - The project:
      - development.md
      - CHANGELOG.md
