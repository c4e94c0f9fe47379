name: bbias
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - anywidget
  - chardet>=7.8
  - filelock
  - ipykernel
  - ipywidgets>=8.1
  - joblib>=1.4
  - jupyter_client>=8
  - jupyterlab>=4.2
  - matplotlib-base>=3.10
  - mistune>=3
  - nbval
  - numpy>=2.0
  - openpyxl
  - pandas>=3.0
  - papermill>=2.6
  - pooch
  - pyarrow>=18
  - pyyaml
  - scikit-learn>=1.6
  - scipy>=1.15
  - tqdm
  - pip
  - pip:
      - -e .
