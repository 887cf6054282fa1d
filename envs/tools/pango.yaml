# Fetched where WeasyPrint finds no Pango.
name: pango
channels: [conda-forge]
dependencies:
  - pango
  - fonts-conda-forge
