# The environment of every rule under `--sdm conda`. rules.post-deploy.sh fills it from the lock.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
