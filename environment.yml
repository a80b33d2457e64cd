name: qpsvm
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.15
  - clarabel>=0.11
  - cloudpickle>=3.0
  - cvxopt>=1.3.1
  - cvxpy>=1.10
  - jinja2>=3.1
  - lazy-loader>=0.4
  - loky>=3.5
  - matplotlib-base>=3.10.7
  - numba>=0.61
  - numpy>=2.0
  - osqp>=1.0.4
  - pandas>=2.2.2
  - psutil>=5.9.4
  - pyarrow>=16
  - python-flint>=0.7
  - rich>=13.8
  - scikit-learn>=1.7
  - scipy>=1.13
  - threadpoolctl>=3.5
  - typer>=0.27.3
  - xopen>=2.1
  - pip
  - pip:
      - --editable .  # also brings the two readers that conda-forge lacks: chardet 7 and calamine
