name: Tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: The README's test command
        if: runner.os != 'Windows'
        run: python3 -m venv .venv && . .venv/bin/activate && pip install -e ".[dev]" && pytest -n 2
      - name: The same on Windows
        if: runner.os == 'Windows'
        shell: cmd
        run: python -m venv .venv && call .venv\Scripts\activate && pip install -e ".[dev]" && pytest -n 2
