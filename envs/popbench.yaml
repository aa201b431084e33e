# From the checkout's root: conda env create --file envs/popbench.yaml
# pip reads these paths from this file's folder.
name: popbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --requirement requirements.lock
      - ..
